#pragma once
// Which tasks a BPF program may look at. Ids are those of xperf's own pid namespace.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/error.h"

typedef struct xp_bpf_target {
    const int *pids; // whole processes
    size_t pid_count;
    const int *tids; // single threads
    size_t tid_count;
    bool from_exec; // the process is a held command, which counts from its exec on
    bool inherit;   // the threads and processes that a target starts are targets too
    // With no pids or tids, every task is a target: those in this cgroup or below it, unless it is
    // 0.
    uint64_t cgroup_id;
} xp_bpf_target;

// Why no program can be loaded, with the cure; or NULL.
xp_error *xp_bpf_check(void);
