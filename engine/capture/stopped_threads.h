#pragma once
// Samples of threads that are not running, made from outside. Any thread may call these, also while
// the recorder runs.

#include "capture/stack_rings.h"

enum { XP_MOST_SAMPLED_REGISTERS = 33 };

typedef struct xp_stopped_thread {
    uint64_t id; // of one of the counters of an event that `unwinds`
    int32_t pid, tid, cpu;
    uint64_t time, period, addr;
    uint64_t registers[XP_MOST_SAMPLED_REGISTERS]; // by perf's numbers; 0 where unknown
    const uint64_t *kernel_frames; // leaf first; the first is also the sample's `ip`
    size_t kernel_frame_count;
    const void *payload; // if the event has raw data
    size_t payload_size;
} xp_stopped_thread;

// Reads the thread's stack now, which takes the right to trace it. If the thread has not run in the
// meantime, pass the result on; otherwise free it with xp_stack_copies_free.
xp_stack_copy *xp_sample_stopped_thread(xp_unwinding *unwinding, const xp_stopped_thread *thread);
// It is unwound and written in the recorder's next rounds.
void xp_unwinding_add_stopped(xp_unwinding *unwinding, xp_stack_copy *sample);
