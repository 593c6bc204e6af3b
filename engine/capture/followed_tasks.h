#pragma once
// The target's tasks, from the records of their births and deaths. The records of different CPUs
// may come in any order. A zeroed set is empty.

#include <linux/perf_event.h>

#include "base/map.h"
#include "xperf/recorder.h"

typedef struct xp_followed_tasks {
    bool follows_forks;
    uint64_t sample_type; // of the event that carries the records; 0 if the target is not tasks
    xp_map threads;       // when each ended
    xp_map execs;         // by pid
    uint64_t exit_count;
    xp_dropped_programs dropped;
} xp_followed_tasks;

void xp_followed_tasks_deinit(xp_followed_tasks *tasks);
void xp_follow_thread(xp_followed_tasks *tasks, uint32_t tid);
// Takes note of forks, execs, mappings and exits, and ignores other records.
void xp_followed_tasks_apply(xp_followed_tasks *tasks, const struct perf_event_header *record);
bool xp_is_followed(const xp_followed_tasks *tasks, uint32_t tid, uint64_t time);
// The threads that have not ended. The caller frees them.
int *xp_running_threads(const xp_followed_tasks *tasks, size_t *count);
// Forgets what had ended by the last call, which should be seconds ago; with `all`, by now. Only
// then is a program counted among the `dropped`.
void xp_followed_tasks_sweep(xp_followed_tasks *tasks, bool all);
