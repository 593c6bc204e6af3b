#pragma once
// Samples of threads that are not running, made from outside. Any thread may call these, also while
// the recorder runs.

#include "base/output.h"
#include "capture/stack_rings.h"

enum { XP_MOST_SAMPLED_REGISTERS = 33 };
#ifdef __aarch64__
enum { XP_SAMPLED_FP = 29, XP_SAMPLED_SP = 31, XP_SAMPLED_PC = 32 };
#else
enum { XP_SAMPLED_FP = 6, XP_SAMPLED_SP = 7, XP_SAMPLED_PC = 8 };
#endif

typedef struct xp_stopped_thread {
    uint64_t id; // of one of the counters of an event that `unwinds`
    int32_t pid, tid, cpu;
    uint64_t time, period, addr;
    uint64_t registers[XP_MOST_SAMPLED_REGISTERS]; // by perf's numbers; 0 where unknown
    bool is_32_bit;
    const uint64_t *kernel_frames; // leaf first; the first is also the sample's `ip`
    size_t kernel_frame_count;
    const void *payload; // if the event has raw data
    size_t payload_size;
} xp_stopped_thread;

// Makes an empty `out` the sample that the kernel would have written, with no stack memory. The
// fields that `thread` lacks are 0.
void xp_put_thread_sample(xp_output *out, const xp_unwinding *unwinding,
                          const xp_stopped_thread *thread);
// Reads the thread's stack now, which takes the right to trace it. If the thread has not run in the
// meantime, pass the result on; otherwise free it with xp_stack_copies_free.
xp_stack_copy *xp_sample_stopped_thread(xp_unwinding *unwinding, const xp_stopped_thread *thread);
