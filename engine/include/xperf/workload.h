#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/error.h"

// A command that is forked, held while counters are opened on it, and then released to exec. A held
// child ends by itself if xperf dies.
typedef struct xp_workload {
    int pid;
    int gate;  // the held child waits on this; -1 once released
    int ended; // readable once the child has ended
    bool reaped;
    int exit_code, signal;
    uint64_t user_ns, system_ns, peak_bytes;
    uint64_t fork_ns; // CPU time that the fork took, which grows with xperf's own size
} xp_workload;

// `streams` holds descriptors for the child's input, output and error, or -1 for xperf's own.
// `file_limit`, unless it is 0, becomes the child's soft limit on open files.
xp_error *xp_workload_fork(xp_workload *workload, const char *const *words, const int streams[3],
                           uint64_t file_limit);
// Returns once the exec is done: 0, or the errno of its failure.
int xp_workload_release(xp_workload *workload);
// Whether the child has ended; if so its status and times are filled in. Never waits.
bool xp_workload_reap(xp_workload *workload);
// Ends a child that is still held. A released one is left running.
void xp_workload_deinit(xp_workload *workload);

// A descriptor that is readable once the process has ended, or -1.
int xp_process_watch(int pid);
// How a watched process that is not xperf's child ended, as wait() would say; or -1. The kernel
// tells until the parent has waited for it, and since Linux 6.15 also afterwards.
int xp_process_wait_status(int pid, int watch);

// Waits until a descriptor is readable or closed, a caught signal arrives, or the time is up
// (never, if it is negative). With `interruptible`, an earlier interrupt ends the wait too. Returns
// the index of the first such descriptor, or -1.
int xp_wait_readable(const int *fds, size_t count, int64_t nanoseconds, bool interruptible);
