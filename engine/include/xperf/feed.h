#pragma once
#include "xperf/counter.h"
#include "xperf/recording.h"
#include "xperf/ring.h"
#include "xperf/stats.h"
#include "xperf/tracepoints.h"

// Gathers one field of one event's samples into statistics, by CPU and perhaps by thread.
typedef struct xp_feed xp_feed;

typedef enum xp_feed_field {
    XP_FEED_TRACE,
    XP_FEED_PERIOD,
    XP_FEED_WEIGHT1,
    XP_FEED_WEIGHT2,
    XP_FEED_WEIGHT3,
} xp_feed_field;

// `trace_field` is a number, is only for XP_FEED_TRACE, and has to outlive the feed.
xp_feed *xp_feed_new(xp_feed_field field, const xp_trace_field *trace_field, bool by_thread);
void xp_feed_free(xp_feed *feed);

// Adds the samples of that event among a session's rows.
void xp_feed_add_rows(xp_feed *feed, const xp_sample *rows, size_t count, uint32_t event);
// Adds the waiting samples of a ring that only counters with this attr write to.
void xp_feed_drain(xp_feed *feed, xp_ring *ring, const xp_attr *attr);

typedef struct xp_feed_part {
    int32_t pid, tid, cpu;
    uint32_t comm;   // of its last sample, if that came from a session
    uint64_t latest; // the time of its last sample
    xp_stats *stats;
} xp_feed_part;

typedef struct xp_feed_totals {
    uint64_t samples, periods, lost;
} xp_feed_totals;

// What was gathered since the last clearing, by the time of the last sample. Clear it before adding
// more.
const xp_feed_part *xp_feed_parts(xp_feed *feed, size_t *count);
void xp_feed_clear(xp_feed *feed);
// Since the start.
const xp_feed_totals *xp_feed_totals_so_far(const xp_feed *feed);
