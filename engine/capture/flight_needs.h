#pragma once
// Works out which records about tasks and mappings a set of samples can be read without.

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A record of the log, or a kept sample.
typedef struct xp_flight_event {
    uint64_t time;
    const struct perf_event_header *record; // NULL for a sample
    uint32_t pid, tid;                      // a sample's
    bool is_needed;
} xp_flight_event;

// Sets `is_needed` for the records among events that are in time order. A task that exited after
// `settled_at` may have samples that are not among them. Of each kind of record that is about
// neither tasks nor mappings, the newest `other_bytes` are needed.
void xp_mark_needed_records(xp_flight_event *events, size_t count, uint64_t settled_at,
                            size_t other_bytes);
