#pragma once
// A report: some of one thread's time, on its way to becoming a sample of the event `wall`. Reports
// come from wall.bpf.c, or without BPF from switches.c, so this header serves the kernel too.
#include <linux/types.h>
#include <stdbool.h>

typedef enum xp_thread_state {
    XP_RUNNING,
    XP_RUNNABLE,
    XP_SLEEPING,
    XP_WAITING_FOR_IO,
    XP_THREAD_STATES
} xp_thread_state;

// What stands in place of a system call's number.
enum { XP_IN_FAULT = -1, XP_STOPPED = -2, XP_IN_KERNEL_THREAD = -3, XP_IN_FOREIGN_CALL = -4 };

// The call in which a thread waits.
typedef struct xp_waiting_call {
    __s32 number;
    __u32 file_mode; // of the descriptor in the first argument, if it is one
    __u64 arguments[3];
} xp_waiting_call;

// A value of `recalls`, for a report that has no stack at all.
enum { XP_NO_STACK = XP_THREAD_STATES + 1 };

typedef struct xp_wall_report {
    __u64 period; // the time that it stands for; with 0 its stack is only to be remembered
    __u64 ended;  // when that time ended
    __u64 length; // of the wait that it ended in, from the wait's beginning
    xp_waiting_call call;
    __u32 pid, tid, cpu;
    __u32 waker, holder;
    __u8 state;
    __u8 recalls; // it has no stack, and takes that of the thread's last report in this state + 1
    bool unfinished; // the wait goes on
    bool is_last;    // the thread has ended
} xp_wall_report;

enum { XP_WALL_KERNEL_FRAMES = 32, XP_WALL_REGISTERS = 36 };

// A report from the kernel, with what its stack is made from.
typedef struct xp_wall_capture {
    xp_wall_report report;
    __u64 time;
    __u32 kernel_frame_count;
    bool has_registers;
    __u64 kernel_frames[XP_WALL_KERNEL_FRAMES];
    __u64 registers[XP_WALL_REGISTERS]; // the user's struct pt_regs
} xp_wall_capture;

typedef struct xp_wall_settings {
    __u64 quantum;    // see xp_time_to_report
    bool waits_only;  // running time is not reported
    bool sees_resume; // the kernel has a tracepoint where a thread resumes
} xp_wall_settings;

// What the recorder asks of the program that visits all threads.
typedef struct xp_wall_visit {
    __u64 least_wait; // only longer waits are reported
    bool settles;     // so is all other time that has yet to be
} xp_wall_visit;

// Decides how much to report when a wait ends. A long wait is reported as it is. Brief ones gather
// in `*brief`, and the one that fills the quantum stands for them all. A wait's chance of being
// that one follows its length, so each stack's expected total is right, and the thread's total is
// exact.
//
// What is left when a thread ends goes to its last stack. For a young thread the quantum is
// smaller, to keep that share small.
static inline __u64 xp_time_to_report(__u64 *brief, __u64 wait, __u64 age, __u64 quantum) {
    enum { LEAST_QUANTUM = 20000, QUANTA_IN_A_LIFE = 64 };
    __u64 for_age = age / QUANTA_IN_A_LIFE < LEAST_QUANTUM ? LEAST_QUANTUM : age / QUANTA_IN_A_LIFE;
    if (for_age < quantum)
        quantum = for_age;
    if (wait >= quantum)
        return wait;
    __u64 gathered = *brief + wait;
    *brief = gathered < quantum ? gathered : 0;
    return gathered - *brief;
}
