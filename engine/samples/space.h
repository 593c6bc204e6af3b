#pragma once
// An address space through time. Mappings are added in time order and looked up in any order.

#include "base/arena.h"
#include "samples/history.h"
#include "samples/pieces.h"
#include "xperf/symbols.h"

// Addresses, both ends included, that mean the same thing for a while.
typedef struct xp_extent {
    uint64_t first, last;
    xp_validity validity;
    xp_dso *dso;   // NULL where nothing is mapped
    uint64_t bias; // address + bias is the offset in the object
} xp_extent;

typedef struct xp_space {
    uint64_t stamp; // differs from every other space's, and changes with the mappings
    unsigned holders;
    xp_pieces pieces;        // each one's value is its newest version
    struct xp_space *parent; // whose mappings at `forked_at` show where this has none
    uint64_t forked_at;
    // Some of the stretches that now mean one thing throughout, however many pieces they have.
    struct {
        xp_extent *items;
        size_t count, capacity;
    } uniform;
    xp_arena versions;
    size_t version_count, versions_kept; // the second as of the last xp_space_forget
    xp_arena arena;                      // for all else that goes with the space
    uint64_t born_at;       // when its process forked, or else first called exec; 0 if unknown
    xp_extent program_text; // the first code that was mapped from a file since the last exec
    struct xp_width *width; // compat.c's
} xp_space;

xp_space *xp_space_new(uint64_t stamp, xp_space *parent, uint64_t forked_at);
void xp_space_release(xp_space *space);
// Maps `mapping`'s addresses from `mapping.validity.from` on. Returns the work that it took.
uint64_t xp_space_map(xp_space *space, xp_extent mapping, uint64_t stamp);
xp_extent xp_space_find(const xp_space *space, uint64_t address, uint64_t moment);
// Whether enough mappings have been laid since the last time to make forgetting worth its cost.
bool xp_space_has_grown(const xp_space *space);
// Frees the mappings that were replaced before `limit`, but for those that stood at one of the
// `moments`, which are in order.
void xp_space_forget(xp_space *space, uint64_t limit, const uint64_t *moments, size_t count);
// Sets `used`, by id, for every object that this space itself remembers.
void xp_space_mark_objects(const xp_space *space, bool *used);

static inline xp_space *xp_space_hold(xp_space *space) {
    space->holders++;
    return space;
}
