#pragma once
// What is to become of each frame, and the locations that stand for the outcome.
//
// A location holds one frame for its own function and one for each call inlined there. A set of
// those frames is a mask, whose lowest bit is the outermost.

#include "base/intern.h"
#include "samples/catalog.h"
#include "xperf/reshape.h"

typedef struct xp_verdict {
    uint32_t example; // a location or an inlined call that it holds for
    uint32_t actions;
    const char *name;  // NULL unless it is renamed
    uint32_t function; // what it becomes
    uint32_t run;      // neighbours with the same number become one frame, unless it is 0
    bool inlined;
} xp_verdict;

typedef struct xp_place_verdicts {
    uint32_t first, depth; // in `of_frames`; no depth until the location has been scanned
    uint32_t last_result;  // the location that stands for `last_mask`
    uint64_t last_mask;
} xp_place_verdicts;

typedef struct xp_verdicts {
    xp_session *session;
    xp_reshape_options options;
    struct {
        xp_verdict *items;
        size_t count, capacity;
    } all;
    size_t decided, settled; // how many of them, from the first
    xp_interner subjects;    // numbers them by function and file
    struct {
        uint32_t *items;
        size_t count, capacity;
    } of_frames;
    xp_place_verdicts *places; // by location
    size_t place_capacity;
    xp_interner names;     // numbers the names of functions
    xp_map renamed, runs;  // by such a number and an object
    xp_interner outcomes;  // numbers the pairs of a location and a mask
    xp_map outcome_places; // the location for each of those
    uint32_t nowhere;
} xp_verdicts;

void xp_verdicts_deinit(xp_verdicts *self);
void xp_verdicts_add_location(xp_verdicts *self, uint32_t location);
void xp_verdicts_decide(xp_verdicts *self, uint32_t actions, const char *name);
// Works out what follows from the decisions so far. It has to come before the calls below.
void xp_verdicts_settle(xp_verdicts *self);
// A location that holds only some frames of another, under their new names.
uint32_t xp_verdicts_outcome(xp_verdicts *self, uint32_t location, uint64_t mask);
// What a sample is billed to when all its frames are hidden.
uint32_t xp_verdicts_nowhere(xp_verdicts *self);

// Makes sure that each frame of a location has a verdict, which may be undecided.
static inline void xp_verdicts_scan(xp_verdicts *self, uint32_t location) {
    if (location >= self->place_capacity || !self->places[location].depth)
        xp_verdicts_add_location(self, location);
}

static inline const xp_verdict *xp_verdict_at(const xp_verdicts *self, uint32_t location,
                                              uint32_t frame) {
    return &self->all.items[self->of_frames.items[self->places[location].first + frame]];
}
