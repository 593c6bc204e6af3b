#pragma once
#include "xperf/bpf_target.h"
#include "xperf/unwinding.h"

// The BPF programs that send stack memory to a recorder's unwinding stage.
typedef struct xp_stack_capture xp_stack_capture;

// The kernel has a kind of program for each kind of event.
typedef enum xp_capture_point {
    XP_AT_SAMPLE,
    XP_AT_TRACEPOINT,
    XP_AT_PROBE,
} xp_capture_point;

xp_error *xp_stack_capture_new(xp_stack_capture **made);
// Loads the programs for the tracepoints and probes among `points`, which has a bit for each.
xp_error *xp_stack_capture_trace(xp_stack_capture *capture, unsigned points,
                                 const xp_bpf_target *target);
// From now on the capture has to outlive the stage.
void xp_stack_capture_serve(xp_stack_capture *capture, xp_unwinding *unwinding);
void xp_stack_capture_free(xp_stack_capture *capture);
// `fd` is a "bpf-output" counter on the CPU, whose ring the stage has.
xp_error *xp_stack_capture_set_ring(xp_stack_capture *capture, int cpu, int fd);
// Each counter of a sampled event needs this. For a tracepoint or a probe, one is enough: the last
// to have been opened, since that is the first to run.
xp_error *xp_stack_capture_attach(xp_stack_capture *capture, xp_capture_point point, int counter);
