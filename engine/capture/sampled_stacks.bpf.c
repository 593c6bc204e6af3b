// Captures the stack at each sample of a hardware or software event. The event itself runs only
// for the target.
#include "capture/sampled_stacks.bpf.h"

SEC("perf_event")
int capture_at_sample(struct bpf_perf_event_data *context) {
    capture_sampled_stack(context);
    return 1;
}
