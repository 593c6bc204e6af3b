#pragma once
// The task tracker: which threads belong to a target, under which names, and when each began and
// ended. It learns that from the kernel's records. Those of one thread may be in the rings of
// several CPUs, so they are gathered first, and then applied in the order of time.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/counter.h"
#include "xperf/ring.h"

typedef struct xp_task {
    uint32_t serial; // from 1, in the order of birth; ids are used again, and this is not
    int32_t pid, tid;
    char comm[16];
    bool late;      // it started after the tracker did
    uint64_t ended; // when it exited; 0 while it runs
    // What its inherited counters had counted at its exit, by event, once `reported` is set.
    bool reported;
    xp_reading *counts;
} xp_task;

typedef struct xp_tasks xp_tasks;

typedef struct xp_tasks_options {
    bool follows_forks;
    bool lists_changes;
    uint64_t sample_type; // of the events that carry the records; it has to include the time
} xp_tasks_options;

// The execs at which the kernel took a task's events away.
typedef struct xp_dropped_programs {
    uint64_t count;
    char first_name[16];
} xp_dropped_programs;

xp_tasks *xp_tasks_new(void);
// Until this is called, records are ignored.
void xp_tasks_start(xp_tasks *tasks, xp_tasks_options options);
void xp_tasks_free(xp_tasks *tasks);

// Adds a thread that already runs, or one whose birth was missed. `comm` may be NULL.
const xp_task *xp_tasks_add(xp_tasks *tasks, int32_t pid, int32_t tid, const char *comm, bool late);
// The latest thread with this id, or NULL.
const xp_task *xp_tasks_find(const xp_tasks *tasks, int32_t tid);
// The ids of the threads that run. Free them with xp_free.
int *xp_tasks_running(const xp_tasks *tasks, size_t *count);

// Gathers a record from a ring that the caller reads, if it is about tasks.
void xp_tasks_gather(xp_tasks *tasks, const void *record);
// Adds a ring, which stays the caller's, for xp_tasks_update to empty. Unless `event` is negative,
// an inherited counter of that event reports each exit there. A task is `reported` once all such
// rings have its report.
void xp_tasks_add_ring(xp_tasks *tasks, xp_ring *ring, int event);
// Applies the records from before `horizon`. What led to a newer one may not have been read yet.
void xp_tasks_update(xp_tasks *tasks, uint64_t horizon);

// The tasks that were born, renamed, ended or reported since the last call. It is valid until the
// next update.
const xp_task *const *xp_tasks_changes(xp_tasks *tasks, size_t *count);
// Whether a ring has overflowed.
bool xp_tasks_lost(const xp_tasks *tasks);
uint64_t xp_tasks_exit_count(const xp_tasks *tasks);
// It is right only if the records include mappings, and none is still to come.
xp_dropped_programs xp_tasks_dropped(const xp_tasks *tasks);

// Forgets the tasks that had ended, and reported if they are to, by the last call.
void xp_tasks_sweep(xp_tasks *tasks);
