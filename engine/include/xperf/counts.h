#pragma once
// The latest reading of each event in each place, where a place is a CPU or a thread, and the work
// that turns readings into the rows of a table: taking the change since the last interval, and
// scaling it for multiplexing. Places and events count from 1.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/counter.h"

typedef struct xp_counts xp_counts;

typedef struct xp_counted_event {
    bool snapshot;       // a level, of which no change is taken
    bool in_cgroup;      // its clock may leap
    bool always_runs;    // it never has to wait for a PMU
    uint32_t core_type;  // from 1, where the CPU has several types of core; otherwise 0
    uint32_t core_types; // how many it has
} xp_counted_event;

xp_counts *xp_counts_new(const xp_counted_event *events, uint32_t event_count);
void xp_counts_free(xp_counts *counts);

uint32_t xp_counts_add_place(xp_counts *counts, bool is_task);
// Its number may be given to a later place.
void xp_counts_remove_place(xp_counts *counts, uint32_t place);

// A counter's number, by which its reading is found. From now on the place has this event.
uint32_t xp_counts_counter(xp_counts *counts, uint32_t place, uint32_t event);
// Valid until the next place is added. NULL if the place does not have the event.
xp_reading *xp_counts_reading(xp_counts *counts, uint32_t place, uint32_t event);
// Takes the readings of some counters, none of which is older than `age` nanoseconds. A counter
// whose number is 0 is skipped.
void xp_counts_store(xp_counts *counts, const uint32_t *counters, const xp_reading *readings,
                     uint32_t count, uint64_t age);

// Each column has room for every event of every place.
typedef struct xp_count_columns {
    uint32_t *scope, *event;
    double *value;             // scaled for multiplexing
    double *enabled, *running; // nanoseconds
    double *cpus;              // 1 for a CPU's counter, and 0 for a thread's
} xp_count_columns;

typedef struct xp_count_request {
    const uint32_t *places, *scopes; // the places to take, and the scope that each belongs to
    uint32_t place_count;
    bool whole; // from the start, and not from the last interval
    bool scales;
} xp_count_request;

typedef struct xp_count_result {
    uint32_t rows;
    double task_ns; // for how long the threads' counters were enabled; negative if there are none
} xp_count_result;

// Gives a row for each counter.
xp_count_result xp_counts_take(xp_counts *counts, const xp_count_request *request,
                               const xp_count_columns *columns);
// Whether any of the place's counters has counted anything in what would be taken.
bool xp_counts_is_busy(const xp_counts *counts, uint32_t place, bool whole);
