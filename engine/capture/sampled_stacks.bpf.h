#pragma once
// Capturing the stack at a sample of a hardware or software event.

#include "capture/stack_capture.bpf.h"

#include <linux/bpf_perf_event.h>

struct perf_sample_data___stacks {
    __u64 sample_flags, time;
} KERNEL_TYPE;

struct bpf_perf_event_data_kern___stacks {
    struct perf_sample_data___stacks *data;
} KERNEL_TYPE;

// Since Linux 6.3 a sample is prepared before this program runs, though it is written afterwards.
static __always_inline __u64 prepared_time(struct bpf_perf_event_data_kern___stacks *context) {
    enum { SAMPLE_TIME = 1 << 2 };
    struct perf_sample_data___stacks *sample = BPF_CORE_READ(context, data);
    if (!bpf_core_field_exists(sample->sample_flags))
        return 0;
    return BPF_CORE_READ(sample, sample_flags) & SAMPLE_TIME ? BPF_CORE_READ(sample, time) : 0;
}

// A precise sample has the registers of the moment that was sampled, which is before the interrupt.
static __always_inline void capture_sampled_stack(struct bpf_perf_event_data *context) {
    __u64 sp = context->regs.STACK_POINTER;
    bool in_kernel = (__s64)sp < 0;
    capture_stack_at(context,
                     in_kernel ? kernel_word(&current_user_registers()->STACK_POINTER) : sp,
                     prepared_time((void *)context));
}
