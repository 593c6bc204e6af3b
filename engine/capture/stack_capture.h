#pragma once
// For other BPF objects that capture stacks.
//
// Their programs include stack_capture.bpf.h, and call `capture_stack(context)` just before they
// write a sample to a "bpf-output" event that has `call-graph=auto`.

#include "capture/bpf.h"
#include "xperf/stack_capture.h"

// Between opening and loading the object.
void xp_stack_capture_share(const xp_stack_capture *capture, xp_bpf *bpf);
// For a sampled event on a whole CPU, which then takes only the target's samples. The first call
// loads the program, and the target is followed from then on.
xp_error *xp_stack_capture_attach_on_cpu(xp_stack_capture *capture, const xp_bpf_target *target,
                                         int counter);
