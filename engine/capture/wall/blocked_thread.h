#pragma once
// Looks at a blocked thread from outside, through /proc. The thread is not stopped or woken.

#include <stdint.h>

#include "capture/wall/report.h"

typedef struct xp_blocked_thread {
    xp_waiting_call call;
    bool is_uninterruptible;
    uint64_t sp, ip; // the only registers that the kernel shows
} xp_blocked_thread;

typedef enum xp_thread_sight { XP_SEEN_BLOCKED, XP_SEEN_RUNNING, XP_NOT_SEEN } xp_thread_sight;

xp_thread_sight xp_look_at_thread(int pid, int tid, xp_blocked_thread *thread);
bool xp_is_blocked_at(int pid, int tid, uint64_t sp);
// The thread of the same process that holds the mutex which the call waits for, or 0.
int xp_mutex_holder(int pid, int tid, const xp_waiting_call *call);
