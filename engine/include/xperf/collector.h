#pragma once
#include "xperf/hist.h"
#include "xperf/session.h"
#include "xperf/timeline.h"
#include "xperf/tracepoints.h"

// Counts a session's samples into hists by raw facts, on all cores and in no particular order.
// Naming those facts is left until each distinct one is known.
typedef struct xp_collector xp_collector;

typedef enum xp_fact {
    XP_FACT_COMM,   // a string id
    XP_FACT_THREAD, // an id for xp_session_thread
    XP_FACT_LEADER, // the same, of the process's first thread
    XP_FACT_CPU,
    XP_FACT_MODE,
    XP_FACT_IP,
    XP_FACT_LOCATION,
    XP_FACT_STACK, // usually one that `lacks_leaf`
    XP_FACT_TIME,  // since the recording began, in whole `step`s
    XP_FACT_CLOCK, // the same on the recording's own clock
    XP_FACT_PERIOD,
    XP_FACT_KERNEL_PERIOD,
    XP_FACT_USER_PERIOD,
    XP_FACT_COST, // the first weight, or 1 where that is 0
    XP_FACT_WEIGHT1,
    XP_FACT_WEIGHT2,
    XP_FACT_WEIGHT3,
    XP_FACT_ADDRESS,
    XP_FACT_DATA_LOCATION,
    XP_FACT_DATA_SOURCE,
    XP_FACT_PHYSICAL_ADDRESS,
    XP_FACT_CGROUP,
    XP_FACT_FIELD,   // a number, or the string id of the bytes of any other field
    XP_FACT_PAYLOAD, // the string id of a tracepoint's own bytes, after the common ones
    XP_FACT_BRANCH_FROM,
    XP_FACT_BRANCH_TO,
    XP_FACT_BRANCH_FLAGS, // the bits of xp_branch_flags before its cycles
    XP_FACT_BRANCH_CYCLES,
    XP_FACT_BLOCK_START, // the location that the branch before led to, or 0
    XP_FACT_GIVEN,       // the caller's value number `step`; see xp_collector_add
} xp_fact;

typedef struct xp_fact_column {
    xp_fact fact;
    uint64_t step;
    const xp_trace_field *const *fields; // for XP_FACT_FIELD, by event; NULL where it has none
} xp_fact_column;

typedef enum xp_row_kind {
    XP_ROW_PER_SAMPLE,
    XP_ROW_PER_BRANCH, // each with a period of 1
    XP_ROW_PER_BLOCK,  // each branch that has cycles, which are its period
} xp_row_kind;

// The hist's first key is the event's index, and `keys` gives the others. Samples that a filter on
// tasks refuses still count in totals: they share a row, whose first key also has XP_UNWANTED set.
typedef struct xp_plan {
    xp_row_kind kind;
    xp_hist *hist;
    const xp_fact_column *keys, *fields;
    xp_timeline *timeline; // NULL, or it gets each sample, weighed by the first field
} xp_plan;

enum { XP_COMMON_PAYLOAD = 8, XP_UNWANTED = 1 << 30, XP_MAX_COLUMNS = 64 };

// The plans have to outlive the collector, and the session has to be unread.
xp_collector *xp_collector_new(xp_session *session, const xp_plan *plans, size_t count);
void xp_collector_free(xp_collector *self);
// Counts the next window. Returns false when the input has ended.
bool xp_collector_step(xp_collector *self);
// Instead of stepping: counts a row from xp_session_next, with values for XP_FACT_GIVEN.
void xp_collector_add(xp_collector *self, xp_sample *sample, const uint32_t *given);
// Brings the plans' hists up to date.
void xp_collector_flush(xp_collector *self);
// For live sessions, after a flush: now and then frees the locations, functions, stacks, threads,
// strings and objects that the hists no longer refer to. Returns whether it did: their ids change.
bool xp_collector_forget(xp_collector *self);
