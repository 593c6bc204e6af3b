#pragma once
#include "xperf/counter.h"

// The recorder's stage that turns copies of stacks into call chains. A sample that passes through
// it loses its registers and stack memory, and gains its whole user stack as an ordinary chain.
//
// Such a sample holds the registers and a copy of the top of its stack. The rest of the stack
// travels in a second ring on each CPU, so that a flood of stack memory can cost no sample. It
// comes from a BPF program that runs just before the sample is taken, or else from the event's
// twin: the same event, opened again with the largest copy that the kernel makes.
//
// These calls are for when the recorder's thread is not running.
typedef struct xp_unwinding xp_unwinding;

typedef struct xp_unwinding_options {
    bool identified; // the events have PERF_SAMPLE_IDENTIFIER
} xp_unwinding_options;

typedef struct xp_unwound_event {
    xp_attr attr;        // as it was opened
    bool unwinds;        // false for an event whose records pass unchanged
    bool has_twin;       // its own samples are only kept in place of those that its twin lost
    bool has_pieces;     // a BPF program sends its stack memory
    bool is_twin;        // its samples become those of the event before it
    uint32_t max_frames; // 0 for no limit
} xp_unwound_event;

typedef struct xp_unwinding_totals {
    uint64_t stacks;  // with a user's part
    uint64_t ends[5]; // by xp_chain_end
} xp_unwinding_totals;

// Returns the event's number.
uint32_t xp_unwinding_add_event(xp_unwinding *unwinding, const xp_unwound_event *event);
// The samples of a twin's counter are written with `written_id`.
void xp_unwinding_add_counter(xp_unwinding *unwinding, uint32_t event, uint64_t id,
                              uint64_t written_id);
// Maps a CPU's ring for stack memory, on a counter that outlives the stage.
xp_error *xp_unwinding_add_ring(xp_unwinding *unwinding, int fd, size_t pages, int cpu);
void xp_unwinding_drop_rings(xp_unwinding *unwinding);
// For a flight recording: each CPU keeps this much of its newest samples, until a snapshot.
void xp_unwinding_keep_newest(xp_unwinding *unwinding, uint64_t bytes);
xp_unwinding_totals xp_unwinding_totals_so_far(const xp_unwinding *unwinding);
