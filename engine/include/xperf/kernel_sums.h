#pragma once
// Runs the programs of sums.h in the kernel, as BPF, and brings their rows into the same hists.
// The steps are: open, add each source, start, poll or drain, stop and close.

#include "xperf/bpf_target.h"
#include "xperf/sums.h"

typedef enum xp_sum_trigger {
    XP_ON_TRACEPOINT,
    XP_ON_SYSCALL_ENTER, // raw_syscalls:sys_enter, for which the kernel then builds no record
    XP_ON_SYSCALL_EXIT,
    XP_ON_WAITING_THREAD, // as for sys_enter, once for each thread that sleeps in a call at the
                          // start
    XP_ON_PROBE,          // after the program that fetches a probe's fields
    XP_ON_FETCHED_TRACEPOINT,
    XP_ON_THREAD_EXIT, // these two are not for callers
    XP_ON_REMAINING_THREAD,
} xp_sum_trigger;

typedef struct xp_sum_source {
    xp_sum_trigger trigger;
    uint64_t tracepoint; // its id
    bool system_wide;    // it counts in any task
    int records;         // the map in which a probe leaves its fields
    xp_sum_program program;
    int loaded; // set by xp_kernel_sums_open: the BPF program, which the caller attaches to a probe
} xp_sum_source;

typedef struct xp_kernel_sums xp_kernel_sums;

// Loads and attaches the programs, which do nothing yet.
xp_error *xp_kernel_sums_open(xp_sums *sums, xp_sum_source *sources, uint32_t source_count,
                              const xp_bpf_target *target, xp_kernel_sums **opened);
xp_error *xp_kernel_sums_start(xp_kernel_sums *kernel);
// Drains the maps if they are filling or have been left for long. To be called many times a second.
// `session` follows the target's mappings, for stacks.
void xp_kernel_sums_poll(xp_kernel_sums *kernel, xp_session *session);
// Moves all that has been summed into the hists. That takes some milliseconds, so between two polls
// it is done only once, or a script with short intervals would fall ever further behind.
void xp_kernel_sums_drain(xp_kernel_sums *kernel, xp_session *session);
// Ends the summing. After a last drain, xp_sums_finish ends the spans that were left open.
xp_error *xp_kernel_sums_stop(xp_kernel_sums *kernel);
void xp_kernel_sums_close(xp_kernel_sums *kernel);

// The session's id for the stack that a key holds, or 0.
uint32_t xp_kernel_sums_stack(xp_kernel_sums *kernel, xp_session *session, int64_t id);

// What was left out.
typedef struct xp_kernel_losses {
    uint64_t rows, spans, texts; // events for which a map had no room
    uint64_t skipped;            // events that came while the CPU was running a BPF program
} xp_kernel_losses;

void xp_kernel_sums_losses(const xp_kernel_sums *kernel, xp_kernel_losses *losses);
