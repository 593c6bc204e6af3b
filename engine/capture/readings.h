#pragma once
// With :S a sample holds its counters' totals, and readers take the growth from the sample before.
// A series of files and an overwritten ring leave that one out, so the recorder rewrites each total
// as the growth within what it keeps. A zeroed set is empty.

#include "base/map.h"
#include "xperf/recorder.h"

typedef struct xp_last_reading {
    uint64_t counted, written; // the kernel's latest total, and the one that took its place
    uint64_t gaps;             // how many there had been by then
} xp_last_reading;

typedef struct xp_readings {
    xp_map counters; // by id: a copy of each one whose samples hold totals
    xp_map index;    // by the counter read and, if that is inherited, the thread: from 1
    xp_last_reading *items;
    size_t count, capacity;
    uint64_t gaps;
} xp_readings;

void xp_readings_add_counter(xp_readings *readings, const xp_recorded_counter *counter);
// For the records of one ring, oldest first. With `after_gap`, those before them were overwritten.
void xp_readings_rewrite(xp_readings *readings, char *records, size_t size, bool after_gap);
void xp_readings_start_file(xp_readings *readings);
void xp_readings_deinit(xp_readings *readings);
