#pragma once
// Something that changes, as a list from the newest state to the oldest. Skew-binary leaps make
// finding the state at a moment logarithmic, however often it has changed.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The moments, both ends included, at which an answer holds.
typedef struct xp_validity {
    uint64_t from, until;
} xp_validity;

static inline bool xp_valid_at(xp_validity validity, uint64_t moment) {
    return validity.from <= moment && moment <= validity.until;
}

static inline void xp_validity_narrow(xp_validity *validity, xp_validity other) {
    validity->from = other.from > validity->from ? other.from : validity->from;
    validity->until = other.until < validity->until ? other.until : validity->until;
}

// The first member of each state.
typedef struct xp_era {
    uint64_t from;
    void *older;
    struct xp_era *leap;
    size_t stride; // how many states `leap` goes back
} xp_era;

static inline xp_era xp_era_after(void *older, uint64_t from) {
    xp_era *last = older;
    if (last && last->leap && last->stride == last->leap->stride)
        return (xp_era){from, older, last->leap->leap, 2 * last->stride + 1};
    return (xp_era){from, older, last, last != NULL};
}

// The state at that moment, or NULL if all are later. Narrows `validity`.
static inline void *xp_era_at(void *newest, uint64_t moment, xp_validity *validity) {
    xp_era *era = newest;
    while (era && era->from > moment) {
        xp_validity_narrow(validity, (xp_validity){0, era->from - 1});
        era = era->leap && era->leap->from > moment ? era->leap : era->older;
    }
    if (era)
        xp_validity_narrow(validity, (xp_validity){era->from, UINT64_MAX});
    return era;
}
