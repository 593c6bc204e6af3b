// Tells what a thread waits for from the system call that it is in.
#include "capture/wall/wait_kind.h"

#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static const char *const NAMES[XP_WAIT_KINDS] = {
    [XP_WAIT_NONE] = "",
    [XP_WAIT_CPU] = "cpu",
    [XP_WAIT_LOCK] = "lock",
    [XP_WAIT_CONDITION] = "condition",
    [XP_WAIT_THREAD] = "thread",
    [XP_WAIT_CHILD] = "child",
    [XP_WAIT_SLEEP] = "sleep",
    [XP_WAIT_POLL] = "poll",
    [XP_WAIT_SIGNAL] = "signal",
    [XP_WAIT_ACCEPT] = "accept",
    [XP_WAIT_CONNECT] = "connect",
    [XP_WAIT_FILE_READ] = "file_read",
    [XP_WAIT_FILE_WRITE] = "file_write",
    [XP_WAIT_SOCKET_READ] = "socket_read",
    [XP_WAIT_SOCKET_WRITE] = "socket_write",
    [XP_WAIT_PIPE_READ] = "pipe_read",
    [XP_WAIT_PIPE_WRITE] = "pipe_write",
    [XP_WAIT_DEVICE_READ] = "device_read",
    [XP_WAIT_DEVICE_WRITE] = "device_write",
    [XP_WAIT_EVENT_READ] = "event_read",
    [XP_WAIT_FILE_SYNC] = "file_sync",
    [XP_WAIT_FILE_LOCK] = "file_lock",
    [XP_WAIT_SEMAPHORE] = "semaphore",
    [XP_WAIT_PAGE_FAULT] = "page_fault",
    [XP_WAIT_STOPPED] = "stopped",
    [XP_WAIT_KERNEL] = "kernel",
    [XP_WAIT_UNSAMPLED] = "unsampled",
};

const char *xp_wait_name(xp_wait_kind kind) {
    return NAMES[kind];
}

// Locks that are built on a futex wait while its word says "locked, with waiters".
enum { CONTENDED = 2, CONTENDED_FOR_READING = 3 };

static int futex_operation(const xp_waiting_call *call) {
    return (int)call->arguments[1] & FUTEX_CMD_MASK;
}

bool xp_waits_for_mutex(const xp_waiting_call *call) {
    return call->number == SYS_futex && futex_operation(call) == FUTEX_WAIT &&
           (__u32)call->arguments[2] == CONTENDED;
}

__u64 xp_futex_of(const xp_waiting_call *call) {
    return call->number == SYS_futex ? call->arguments[0] : 0;
}

static xp_wait_kind futex_kind(const xp_waiting_call *call) {
    int operation = futex_operation(call);
    __u32 awaited = call->arguments[2];
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
        return XP_WAIT_LOCK;
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
        return operation == FUTEX_WAIT_REQUEUE_PI ? XP_WAIT_CONDITION : XP_WAIT_KERNEL;
    // Robust mutexes and musl's set the top bit. -1 is a parked thread of Rust's.
    bool has_waiters_bit = awaited & FUTEX_WAITERS && awaited != (__u32)-1;
    if (awaited == CONTENDED || awaited == CONTENDED_FOR_READING || has_waiters_bit)
        return XP_WAIT_LOCK;
    // To join a thread is to wait for the kernel to clear its id, which it does as a shared futex.
    bool is_shared = !(call->arguments[1] & FUTEX_PRIVATE_FLAG);
    return is_shared && (__s32)awaited > CONTENDED_FOR_READING ? XP_WAIT_THREAD : XP_WAIT_CONDITION;
}

static xp_wait_kind transfer_kind(const xp_waiting_call *call, bool writes) {
    switch (call->file_mode & S_IFMT) {
    case S_IFREG:
    case S_IFBLK:
    case S_IFDIR:
        return writes ? XP_WAIT_FILE_WRITE : XP_WAIT_FILE_READ;
    case S_IFSOCK:
        return writes ? XP_WAIT_SOCKET_WRITE : XP_WAIT_SOCKET_READ;
    case S_IFIFO:
        return writes ? XP_WAIT_PIPE_WRITE : XP_WAIT_PIPE_READ;
    case S_IFCHR:
        return writes ? XP_WAIT_DEVICE_WRITE : XP_WAIT_DEVICE_READ;
    default: // an eventfd, a timerfd and their like
        return writes ? XP_WAIT_KERNEL : XP_WAIT_EVENT_READ;
    }
}

static bool is_file_lock_command(__u64 command) {
    enum { SET_LOCK_AND_WAIT = 7, SET_OPEN_FILE_LOCK_AND_WAIT = 38 };
    return command == SET_LOCK_AND_WAIT || command == SET_OPEN_FILE_LOCK_AND_WAIT;
}

xp_wait_kind xp_wait_kind_of(const xp_waiting_call *call) {
    switch (call->number) {
    case XP_IN_FAULT:
        return XP_WAIT_PAGE_FAULT;
    case XP_STOPPED:
        return XP_WAIT_STOPPED;
    case SYS_futex:
        return futex_kind(call);
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_getdents64:
        return transfer_kind(call, false);
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return transfer_kind(call, true);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return XP_WAIT_SLEEP;
    case SYS_pselect6: // with no descriptors, a portable way to sleep
#ifdef SYS_select
    case SYS_select:
#endif
        return (int)call->arguments[0] ? XP_WAIT_POLL : XP_WAIT_SLEEP;
    case SYS_ppoll:
#ifdef SYS_poll
    case SYS_poll:
#endif
        return (int)call->arguments[1] ? XP_WAIT_POLL : XP_WAIT_SLEEP;
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_uring_enter:
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
        return XP_WAIT_POLL;
    case SYS_accept:
    case SYS_accept4:
        return XP_WAIT_ACCEPT;
    case SYS_connect:
        return XP_WAIT_CONNECT;
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
    case SYS_clone3:
#ifdef SYS_vfork
    case SYS_vfork:
#endif
        return XP_WAIT_CHILD;
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
#ifdef SYS_pause
    case SYS_pause:
#endif
        return XP_WAIT_SIGNAL;
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync:
    case SYS_syncfs:
    case SYS_msync:
    case SYS_sync_file_range:
        return XP_WAIT_FILE_SYNC;
    case SYS_flock:
        return XP_WAIT_FILE_LOCK;
    case SYS_fcntl:
        return is_file_lock_command(call->arguments[1]) ? XP_WAIT_FILE_LOCK : XP_WAIT_KERNEL;
    case SYS_semop:
    case SYS_semtimedop:
        return XP_WAIT_SEMAPHORE;
    default:
        return XP_WAIT_KERNEL;
    }
}
