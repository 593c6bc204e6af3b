#pragma once
// For other BPF objects that capture stacks.
//
// Their programs include stack_capture.bpf.h, and call `capture_stack(context)` just before they
// write a sample to a "bpf-output" event that has `call-graph=auto`.

#include "capture/bpf.h"
#include "xperf/stack_capture.h"

// Between opening and loading the object.
void xp_stack_capture_share(const xp_stack_capture *capture, xp_bpf *bpf);
