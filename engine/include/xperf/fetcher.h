#pragma once
// The programs in the kernel that serve one probe. The first fetches the fields into a payload. A
// second, which runs next, takes the payload: to write it out as a sample, or to sum it.
#include <stddef.h>

#include "xperf/bpf_target.h"
#include "xperf/error.h"
#include "xperf/fetch_plan.h"
#include "xperf/stack_capture.h"

typedef struct xp_fetcher xp_fetcher;

typedef struct xp_fetcher_options {
    xp_fetch_plan plan;
    const xp_step *steps;
    size_t step_count;
    const xp_place *places;
    size_t place_count;
    const xp_predicate *predicates;
    const xp_stack_capture *stacks; // NULL unless samples are to have whole stacks
    const char *name; // of the kernel function, or of the tracepoint at the system call's exit
} xp_fetcher_options;

// Whether this kernel lets a program at a uprobe, or at a system call's tracepoint, wait for a
// page.
bool xp_fetcher_may_sleep(xp_probe_source source);

xp_error *xp_fetcher_load(const xp_fetcher_options *options, const xp_bpf_target *target,
                          xp_fetcher **fetcher);
void xp_fetcher_free(xp_fetcher *self);
// Attaches the first program. `counter` is an open event of the probe, which has to outlive the
// fetcher; a kernel function needs none.
xp_error *xp_fetcher_attach(xp_fetcher *self, int counter);
// Attaches the second program through another such event, and sets both going. With a `program` of
// -1 it is the one that writes samples.
xp_error *xp_fetcher_start(xp_fetcher *self, int counter, int program);
// Sends a CPU's samples to this PERF_COUNT_SW_BPF_OUTPUT event.
xp_error *xp_fetcher_set_output(xp_fetcher *self, int cpu, int output);
// The map in which the second program finds the payload. See probes/record.bpf.h.
int xp_fetcher_records(const xp_fetcher *self);
xp_fetch_totals xp_fetcher_totals(const xp_fetcher *self);

// Starts a process that waits for this one to end, however it does, and then removes the probes of
// `group` from the tracefs at `folder`. Gives its id.
xp_error *xp_guard_probes(const char *folder, const char *group, int *guardian);
// False if some of the group's probes are still in use.
bool xp_remove_probes(const char *folder, const char *group);
