#pragma once
#include "xperf/bpf_target.h"
#include "xperf/stack_capture.h"
#include "xperf/writer.h"

// The recorder's stage that makes the event `wall`: samples that account for all of each thread's
// time, running or not. BPF programs keep the accounts where they may be loaded. Otherwise the
// stage keeps them from the records of context switches, and finds the stacks of waits through
// /proc.
//
// These calls are for when the recorder's thread is not running.
typedef struct xp_wall xp_wall;

// The raw data of a sample, after the fields that every tracepoint has.
typedef struct xp_wall_fields {
    uint64_t length; // of the wait so far
    uint64_t delay;  // from the end of the period to the sample's time
    int32_t waker, holder;
    char state[9], wait[14];
    uint8_t finished;
} xp_wall_fields;

typedef struct xp_wall_options {
    uint64_t id;          // the event's, in the recording
    uint16_t format_id;   // likewise
    uint64_t period;      // between samples of a running thread; shorter waits are sampled
    uint64_t piece;       // a long wait is reported in pieces of about this length
    uint64_t delay;       // so much time after the start is left out
    int64_t clock_offset; // the kernel's monotonic clock less xperf's
    bool waits_only;
    bool inherit, keeps_switches;
    // Of the event as it was opened, once unwound. Without BPF, its samples are the running ones.
    uint64_t sample_type;
    uint64_t registers; // that unwinding takes, as a mask
} xp_wall_options;

typedef struct xp_wall_totals {
    uint64_t waiting, waiting_without_stack; // nanoseconds
} xp_wall_totals;

// After a failure the stage does without BPF. `capture` is NULL if that could not be loaded.
xp_error *xp_wall_load(xp_wall *wall, const xp_stack_capture *capture, const xp_bpf_target *target,
                       size_t cpu_count);
// Names the made-up leaves of waits, at the start of a file.
void xp_wall_name_leaves(xp_writer *writer);
xp_error *xp_wall_start(xp_wall *wall, const int *cpus, size_t cpu_count);
// Without BPF: an id of the event's counters, and a thread that is already there.
void xp_wall_add_counter(xp_wall *wall, uint64_t id);
void xp_wall_add_thread(xp_wall *wall, int pid, int tid);
xp_wall_totals xp_wall_totals_so_far(const xp_wall *wall);
