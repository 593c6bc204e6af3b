// For an event on a whole CPU: captures the stacks of the target's samples, and drops all others.
#include "capture/bpf_target.bpf.h"
#include "capture/sampled_stacks.bpf.h"

SEC("perf_event")
int capture_on_cpu(struct bpf_perf_event_data *context) {
    if (!is_target(bpf_get_current_task_btf()))
        return 0;
    capture_sampled_stack(context);
    return 1;
}
