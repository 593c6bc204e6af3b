#pragma once
// The parts of the stage that makes the event `wall`, and what the recorder calls.
//
// A report that needs a stack goes through the unwinding stage inside a made-up sample, its
// carrier. What comes out is in time order, and there each report becomes a sample of the event.

#include "base/map.h"
#include "base/output.h"
#include "capture/bpf.h"
#include "capture/stopped_threads.h"
#include "capture/wall/report.h"
#include "xperf/wall.h"

// Without BPF, the length of the recorder's rounds.
enum { XP_WALL_POLL_MS = 5 };

struct xp_wall {
    xp_wall_options options;
    xp_unwinding *unwinding;
    xp_wall_totals totals;
    xp_output carrier, samples;
    xp_map last_stacks; // by thread and state
    uint64_t start;     // earlier time is left out
    uint64_t next_visit;

    // With BPF.
    xp_bpf bpf;
    struct ring_buffer *captures;
    bool sees_resume, from_exec;

    // Without.
    xp_map accounts; // by thread
    xp_map counter_ids;
    size_t next_polled;
    uint64_t latest; // the time of the last record that was seen
};

// A call chain as a sample holds it, with the words that mark its kernel's and user's parts.
typedef struct xp_raw_chain {
    const uint8_t *words;
    uint32_t count;
} xp_raw_chain;

// wall.c
xp_wall *xp_wall_new(const xp_wall_options *options, xp_unwinding *unwinding);
void xp_wall_free(xp_wall *wall);
// Before each round is unwound. With `settles`, a file is about to end.
void xp_wall_collect(xp_wall *wall, bool settles);
// Puts the event's samples in place of what they are made from, in a round that has been unwound.
void xp_wall_finish_round(xp_wall *wall, xp_output *round, bool settles);
uint64_t xp_wall_now(const xp_wall *wall);
// `thread` gives the time, and any registers and kernel frames. A BPF program has sent the stack.
void xp_wall_send(xp_wall *wall, const xp_wall_report *report, xp_stopped_thread *thread);
// The same for a blocked thread, whose stack is read now. False if it has moved on meanwhile.
bool xp_wall_send_blocked(xp_wall *wall, xp_wall_report *report, xp_stopped_thread *thread);

// samples.c
void xp_wall_put_sample(xp_wall *wall, const xp_wall_report *report, uint64_t time,
                        xp_raw_chain chain);

// in_kernel.c
xp_error *xp_wall_attach(xp_wall *wall, const int *cpus, size_t cpu_count);
void xp_wall_collect_captures(xp_wall *wall, bool visits, bool settles);

// switches.c
void xp_wall_poll_threads(xp_wall *wall);
// True if the record has served its purpose.
bool xp_wall_account_record(xp_wall *wall, const uint8_t *record);
void xp_wall_account_sighting(xp_wall *wall, xp_wall_report *report, uint64_t time,
                              xp_raw_chain chain);
void xp_wall_visit_accounts(xp_wall *wall, bool settles);
