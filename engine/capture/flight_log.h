#pragma once
// A flight recorder keeps only its newest samples, but the records about tasks and mappings that
// explain them may be of any age. They wait here for the next snapshot. From time to time the log
// is pruned to what the kept samples and the running tasks need, so that churn does not make it
// grow. Its events all sample the identifier.

#include "base/output.h"
#include "xperf/recorder.h"

typedef struct xp_flight_log xp_flight_log;

xp_flight_log *xp_flight_log_new(const xp_recorded_counter *counters, size_t count);
void xp_flight_log_free(xp_flight_log *log);

// Once a round: moves all but the samples out of its records, and returns their new size.
size_t xp_flight_log_take(xp_flight_log *log, char *records, size_t size);
bool xp_flight_log_wants_pruning(const xp_flight_log *log);
// Shows it kept samples, in any order, for the next pruning. Other records are passed over.
void xp_flight_log_show_samples(xp_flight_log *log, const char *records, size_t size);
// Both tell `held` of the processes whose exit leaves the log.
void xp_flight_log_prune(xp_flight_log *log, xp_held_files *held);
void xp_flight_log_drain(xp_flight_log *log, xp_held_files *held, xp_output *records);
