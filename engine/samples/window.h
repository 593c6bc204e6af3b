#pragma once
// Indexes a recording a window at a time. Records are neither copied nor sorted: the index holds
// runs that are in order already, and the few records that change what addresses mean.

#include <signal.h>

#include "perfdata/decode.h"
#include "perfdata/reader.h"
#include "samples/deferred.h"
#include "xperf/session.h"

// Consecutive records whose moments never fall.
typedef struct xp_run {
    uint64_t first, sequence; // the moment of the record at `at`; the place in the file
    uint64_t last;
    xp_block *block;  // held; pin it before reading
    uint32_t at, end; // in the block
    bool timed;       // else every record's moment is `first`
} xp_run;

typedef struct xp_runs {
    xp_run *items;
    size_t count, capacity;
} xp_runs;

typedef struct xp_window {
    xp_runs runs;
    xp_runs changes;  // one record each
    uint64_t horizon; // no later window holds an earlier record; UINT64_MAX at the end
} xp_window;

typedef struct xp_indexer {
    xp_reader reader;
    xp_window window;
    xp_span copies; // of the changes, which would otherwise keep a whole file mapped
    uint64_t sequence, latest, latest_at_last_round;
    uint64_t lost_records, lost_samples;
    xp_deferred_chains deferred;
    xp_session_totals totals;
    uint64_t *samples_by_event; // counted if it is set
} xp_indexer;

// Adds to `window` until it is large enough, a pipe has been quiet for a moment, or the input ends.
// Before the header is sealed it stops at the first sign that the header is complete.
void xp_index_window(xp_indexer *indexer);

// Reads to the end for the totals alone, and counts each event's samples. No window has been taken.
void xp_index_rest(xp_indexer *indexer, uint64_t *samples_by_event);
void xp_indexer_deinit(xp_indexer *indexer);

// Moves the runs that end by `horizon` to the front, and returns how many they are.
size_t xp_runs_partition(xp_runs *runs, uint64_t horizon);
// Lets the first `count` go.
void xp_runs_drop(xp_runs *runs, size_t count);
void xp_runs_deinit(xp_runs *runs);

static inline bool xp_run_precedes(const xp_run *a, const xp_run *b) {
    return a->first != b->first ? a->first < b->first : a->sequence < b->sequence;
}

// The record at `at`. The index has found it whole, so if it is not, the file has changed since.
static inline const uint8_t *xp_run_front(const xp_run *run) {
    const uint8_t *record = run->block->bytes + run->at;
    if (__builtin_expect(xp_record_size(record) - 8U > run->end - run->at - 8, 0))
        raise(SIGBUS);
    return record;
}

// Starts fetching the records a little further on. The CPU's own guesses stop at each page.
XP_PREFETCHING void xp_prefetch_records(const uint8_t *record, size_t size) {
    enum { DISTANCE = 2048, LINE = 64, MOST = 2048 };
    if (size > MOST) { // large records are mostly stack dumps, and tend to be of one size
        __builtin_prefetch(record + 4 * size);
        return;
    }
    __builtin_prefetch(record + DISTANCE);
    for (size_t at = LINE; at < size; at += LINE)
        __builtin_prefetch(record + DISTANCE + at);
}

// A kernel record's time, or 0.
static inline uint64_t xp_record_time(const xp_header *header, const uint8_t *record) {
    size_t size = xp_record_size(record);
    bool is_sample = xp_record_type(record) == PERF_RECORD_SAMPLE;
    int event = header->times_align ? 0 : xp_header_event_of(header, record, size, is_sample);
    if (event == XP_NO_EVENT)
        return 0;
    const xp_field_offsets *offsets = &header->offsets[event];
    size_t offset = is_sample ? offsets->sample_time : offsets->other_time;
    if (!offset || offset + 8 > size)
        return 0;
    uint64_t time = xp_load64(is_sample ? record + offset : record + size - offset);
    return time == UINT64_MAX ? 0 : time;
}
