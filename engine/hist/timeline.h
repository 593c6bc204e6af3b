#pragma once
// Filling and reading a timeline.

#include "xperf/hist.h"
#include "xperf/timeline.h"

#include <stdbool.h>

typedef struct xp_timed_row {
    uint64_t time, weight;
    uint32_t row;
} xp_timed_row;

// Workers may add at the same time. The row is one of the worker's own share of the hist.
void xp_timeline_add(xp_timeline *self, unsigned worker, xp_timed_row sample);
// Says that a worker's share has been merged into the whole.
void xp_timeline_merged(xp_timeline *self, unsigned worker, const xp_hist *share, xp_hist *whole);
// The next sample in time order. False at the end, where the timeline frees its samples.
bool xp_timeline_next(xp_timeline *self, xp_timed_row *sample);
