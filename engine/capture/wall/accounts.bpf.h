#pragma once
// Each measured thread's account in the kernel, and what the programs read of a thread.

#include "capture/bpf_target.bpf.h"
#include "capture/wall/report.h"

struct inode {
    unsigned short i_mode;
} KERNEL_TYPE;

struct file {
    struct inode *f_inode;
} KERNEL_TYPE;

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
} KERNEL_TYPE;

struct files_struct {
    struct fdtable *fdt;
} KERNEL_TYPE;

struct thread_info___wall {
    unsigned long flags;
    __u32 status;
} KERNEL_TYPE;

struct task_struct___wall {
    struct thread_info___wall thread_info;
    unsigned int __state;
    int on_cpu;
    unsigned in_iowait : 1;
    struct files_struct *files;
} KERNEL_TYPE;

// The kernel's numbers.
enum {
    TASK_UNINTERRUPTIBLE = 0x2,
    TASK_STOPPED_OR_TRACED = 0xc,
    TASK_DEAD = 0x80,
    TASK_NOLOAD = 0x400,
    PF_EXITING = 0x4,
    PF_KTHREAD = 0x200000,
};

// A wait that has ended, and is to be reported as soon as its thread's stack can be read.
typedef struct due_wait {
    __u64 period, ended, length;
} due_wait;

// The scheduler's lock orders most writes. The program that visits all threads runs beside the
// others, so it takes time out of `since` and `unreported` atomically.
typedef struct account {
    __u64 born;
    __u64 began, since; // of this state, and of the part of it that is not yet accounted for
    __u64 woken;        // the last time that something woke it
    __u64 last_stack;   // when its stack was last taken
    __u64 unreported[XP_THREAD_STATES];
    due_wait blocked, queued;
    __u32 pid, tid, waker;
    __u8 state, blocked_state;
    bool was_stopped;
    bool is_capturing;
    __u32 kernel_frame_count;
    __u64 kernel_frames[XP_WALL_KERNEL_FRAMES];
} account;

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, account);
} accounts SEC(".maps");

static __always_inline account *open_account(struct task_struct *task, xp_thread_state state) {
    account *thread = bpf_task_storage_get(&accounts, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (thread && !thread->born) {
        thread->born = thread->began = thread->since = bpf_ktime_get_ns();
        thread->state = state;
    }
    if (thread) { // an exec can change them
        thread->pid = process_id(task);
        thread->tid = thread_id(task);
    }
    return thread;
}

// Named tasks get their accounts when they start. Others can come and go, as a cgroup's do.
static __always_inline account *account_of(struct task_struct *task, xp_thread_state state) {
    account *thread = bpf_task_storage_get(&accounts, task, NULL, 0);
    if (xp_target.names_tasks || (thread && task->flags & PF_EXITING))
        return thread;
    if (is_target(task))
        return thread ? thread : open_account(task, state);
    if (thread)
        bpf_task_storage_delete(&accounts, task);
    return NULL;
}

static __always_inline __u32 scheduler_state(struct task_struct *task) {
    return ((struct task_struct___wall *)task)->__state;
}

// For a thread that is off its CPU.
static __always_inline xp_thread_state waiting_state(struct task_struct *task) {
    __u32 state = scheduler_state(task);
    if (!state)
        return XP_RUNNABLE;
    bool adds_to_load = state & TASK_UNINTERRUPTIBLE && !(state & TASK_NOLOAD);
    return adds_to_load ||
                   BPF_CORE_READ_BITFIELD_PROBED((struct task_struct___wall *)task, in_iowait)
               ? XP_WAITING_FOR_IO
               : XP_SLEEPING;
}

// Where the kernel's struct pt_regs has a system call's number and arguments, in words.
#ifdef __TARGET_ARCH_x86
enum { REGISTER_WORDS = 21, CALL_NUMBER = 15, ARGUMENT_1 = 14, ARGUMENT_2 = 13, ARGUMENT_3 = 12 };
enum { FUTEX_CALL = 202 };

static __always_inline bool is_in_32_bit_call(struct task_struct *task) {
    enum { TS_COMPAT = 0x2 };
    return ((struct task_struct___wall *)task)->thread_info.status & TS_COMPAT;
}
#else
enum { REGISTER_WORDS = 36, CALL_NUMBER = 35, ARGUMENT_1 = 34, ARGUMENT_2 = 1, ARGUMENT_3 = 2 };
enum { FUTEX_CALL = 98 };

static __always_inline bool is_in_32_bit_call(struct task_struct *task) {
    enum { TIF_32BIT = 22 };
    return ((struct task_struct___wall *)task)->thread_info.flags >> TIF_32BIT & 1;
}
#endif

// Negative outside a system call.
static __always_inline __s32 call_number(struct task_struct *task) {
    __s32 number = XP_IN_FAULT;
    bpf_probe_read_kernel(&number, sizeof number, (__u64 *)bpf_task_pt_regs(task) + CALL_NUMBER);
    return number;
}

static __always_inline __u32 file_mode(struct task_struct *task, __u64 descriptor) {
    struct fdtable *table = BPF_CORE_READ((struct task_struct___wall *)task, files, fdt);
    struct file *file = NULL;
    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    return BPF_CORE_READ(file, f_inode, i_mode);
}

static __always_inline void read_registers(struct task_struct *task, const account *thread,
                                           xp_wall_capture *capture) {
    xp_waiting_call *call = &capture->report.call;
    const __u64 *words = capture->registers;
    bpf_probe_read_kernel(capture->registers, 8 * REGISTER_WORDS, (void *)bpf_task_pt_regs(task));
    capture->has_registers = task->mm && !(task->flags & PF_KTHREAD);
    *call =
        (xp_waiting_call){.number = (__s32)words[CALL_NUMBER],
                          .arguments = {words[ARGUMENT_1], words[ARGUMENT_2], words[ARGUMENT_3]}};
    if (!capture->has_registers)
        call->number = XP_IN_KERNEL_THREAD;
    else if (thread->was_stopped)
        call->number = XP_STOPPED;
    else if (call->number < 0)
        call->number = XP_IN_FAULT;
    else if (is_in_32_bit_call(task))
        call->number = XP_IN_FOREIGN_CALL;
    else
        call->file_mode = file_mode(task, (__u32)call->arguments[0]);
}
