#pragma once
// Named ranges that keep arriving and may overlap, as generated code does. A later range hides an
// earlier one. A zeroed set is empty.

#include "base/arena.h"
#include "base/map.h"
#include "xperf/symbols.h"

typedef struct xp_range_run {
    uint64_t start, end, count;
    const struct xp_range *next;
} xp_range_run;

typedef struct xp_range {
    xp_symbol symbol;
    uint64_t since; // when it became valid; no earlier than those before it
    uint64_t order;
    uint64_t code; // where a jitdump holds its bytes
    const struct xp_range *older;
    xp_range_run run;
} xp_range;

typedef struct xp_ranges {
    xp_map by_centre;
    uint64_t levels; // a bit for each power of two that some centre is an odd multiple of
    xp_arena arena;
    uint64_t count;
} xp_ranges;

// The name is copied. The range stays where it is for as long as the set lives.
xp_range *xp_ranges_add(xp_ranges *ranges, uint64_t start, uint64_t size, const char *name);
// The latest range over the address among those valid at `time`.
const xp_range *xp_ranges_find(const xp_ranges *ranges, uint64_t address, uint64_t time);
void xp_ranges_deinit(xp_ranges *ranges);
