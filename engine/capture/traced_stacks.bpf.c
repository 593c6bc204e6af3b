// Captures the stack at each hit of a tracepoint or a probe. The kernel runs these programs for
// every task, and would drop everyone's samples if they returned 0.
#include "capture/bpf_target.bpf.h"
#include "capture/stack_capture.bpf.h"

SEC("tracepoint")
int capture_at_tracepoint(void *context) {
    if (is_target(bpf_get_current_task_btf()))
        capture_stack(context);
    return 1;
}

SEC("kprobe")
int capture_at_probe(void *context) {
    if (is_target(bpf_get_current_task_btf()))
        capture_stack(context);
    return 1;
}
