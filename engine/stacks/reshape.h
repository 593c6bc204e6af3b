#pragma once
// The inside of a reshaper, shared by its work on a collector's rows and on samples in time order.

#include "stacks/verdicts.h"

// A sample's own location, and a stack that lacks it. No leaf means that the sample is dropped.
typedef struct xp_shaped {
    uint32_t leaf, callers;
} xp_shaped;

typedef struct xp_kept_frames {
    uint32_t location;
    uint64_t mask;
} xp_kept_frames;

// What became of the callers in one stack.
typedef struct xp_shaped_callers {
    bool scanned, done;
    bool skips_first; // the stack's first location stood for the leaf
    bool pruned;
    uint32_t actions;   // of all its frames
    uint32_t last_run;  // of the innermost frame that is kept
    uint32_t stack;     // for a leaf that is kept
    xp_shaped leafless; // for one that is not; made on first use
} xp_shaped_callers;

struct xp_reshaper {
    xp_session *session;
    xp_verdicts verdicts;
    xp_shaped_callers *stacks; // by id
    size_t stack_capacity;
    struct {
        xp_kept_frames *items; // outermost first
        size_t count, capacity;
    } kept;
    xp_stack *scratch;
    size_t scratch_capacity;

    // For samples in time order.
    xp_map whole_stacks; // by stack and leaf: the reshaped stack with its leaf in it
    const xp_sample *rows;
    struct {
        size_t *items; // for each row, where its addresses begin
        size_t count, capacity;
    } first_address;
    struct {
        uint64_t *items;
        size_t count, capacity;
    } addresses;
};

void xp_reshaper_scan(xp_reshaper *self, uint32_t leaf, uint32_t stack);
xp_shaped xp_reshape(xp_reshaper *self, uint32_t leaf, uint32_t stack);
// Room to build a stack in, which lasts until the next call.
xp_stack *xp_reshaper_scratch(xp_reshaper *self, uint32_t count, bool lacks_leaf, bool cut);
uint32_t xp_reshaper_intern(xp_reshaper *self, const xp_stack *stack);
