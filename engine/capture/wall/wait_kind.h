#pragma once
// What a thread waits for. Each kind has a made-up function, which is the leaf of a wait's stack.

#include "capture/wall/report.h"

typedef enum xp_wait_kind {
    XP_WAIT_NONE,
    XP_WAIT_CPU,
    XP_WAIT_LOCK,
    XP_WAIT_CONDITION,
    XP_WAIT_THREAD,
    XP_WAIT_CHILD,
    XP_WAIT_SLEEP,
    XP_WAIT_POLL,
    XP_WAIT_SIGNAL,
    XP_WAIT_ACCEPT,
    XP_WAIT_CONNECT,
    XP_WAIT_FILE_READ,
    XP_WAIT_FILE_WRITE,
    XP_WAIT_SOCKET_READ,
    XP_WAIT_SOCKET_WRITE,
    XP_WAIT_PIPE_READ,
    XP_WAIT_PIPE_WRITE,
    XP_WAIT_DEVICE_READ,
    XP_WAIT_DEVICE_WRITE,
    XP_WAIT_EVENT_READ,
    XP_WAIT_FILE_SYNC,
    XP_WAIT_FILE_LOCK,
    XP_WAIT_SEMAPHORE,
    XP_WAIT_PAGE_FAULT,
    XP_WAIT_STOPPED,
    XP_WAIT_KERNEL,
    XP_WAIT_UNSAMPLED,
    XP_WAIT_KINDS
} xp_wait_kind;

const char *xp_wait_name(xp_wait_kind kind);
xp_wait_kind xp_wait_kind_of(const xp_waiting_call *call);
// The address of the futex that the call waits on, or 0.
__u64 xp_futex_of(const xp_waiting_call *call);
// Whether the call is a wait for one of glibc's mutexes, as far as its arguments tell.
bool xp_waits_for_mutex(const xp_waiting_call *call);
