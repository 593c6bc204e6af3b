#pragma once
#include "xperf/stack_capture.h"
#include "xperf/tasks.h"
#include "xperf/unwinding.h"
#include "xperf/wall.h"
#include "xperf/writer.h"

// Moves records from the kernel's rings to a writer, on a thread of its own. Its events all sample
// the ip, thread and time. Except for the last four, these calls are for when the thread is not
// running.
typedef struct xp_recorder xp_recorder;

typedef struct xp_recorder_options {
    bool identified;          // the events have PERF_SAMPLE_IDENTIFIER
    bool collapses_ids;       // see xp_recorded_counter
    bool starts_disabled;     // sampling waits for `enable_after_ms` or xp_recorder_enable
    bool rewrites_readings;   // some samples will be left out of a file; needs `identified`
    uint32_t round_ms;        // the longest that a record waits in a ring
    uint32_t enable_after_ms; // from the first start; 0 for never
} xp_recorder_options;

typedef struct xp_recorded_counter {
    int fd; // the recorder closes it
    uint64_t id;
    // The id of the first counter of this event on this CPU. A thread can have two of those, one
    // inherited and one its own; `collapses_ids` keeps one stream for each, under this id.
    uint64_t first_id;
    uint64_t sample_type, read_format;
    bool inherited;
    uint8_t lost_index; // where its reading holds the number of lost records, or 0
    bool leads;         // it is alone or leads a group
    bool tracks;        // it only carries records about tasks and maps, and stays enabled
    bool has_stand_in;
} xp_recorded_counter;

// A counter on a whole CPU, which is opened only if the target's tasks are too short to be sampled
// by their own. See stand_ins.h.
typedef struct xp_stand_in {
    xp_attr attr;
    int cpu;
    uint64_t id;               // of the event's first counter on that CPU
    size_t pages;              // of its ring; 0 if it is known that it cannot do the job
    xp_stack_capture *capture; // if the event's stacks come from there; else NULL
} xp_stand_in;

// For when stand-ins were needed and could not be had; otherwise `counted` is 0. Both are in the
// event's unit.
typedef struct xp_sampled_share {
    uint64_t sampled, counted;
    uint64_t exits; // how many of the target's tasks ended
} xp_sampled_share;

typedef struct xp_recorder_totals {
    uint64_t samples, lost, throttles;
    bool overflowed; // false if every ring always had room, so that any loss has another cause
    // These two are known only after the final round.
    xp_sampled_share short_tasks;
    xp_dropped_programs dropped;
} xp_recorder_totals;

xp_error *xp_recorder_new(const xp_recorder_options *options, xp_recorder **recorder);
void xp_recorder_free(xp_recorder *recorder);
// Maps the ring of a counter that outlives the recorder. Rings are read in this order.
xp_error *xp_recorder_add_ring(xp_recorder *recorder, int fd, size_t pages, int cpu,
                               bool overwrite);
void xp_recorder_drop_rings(xp_recorder *recorder);
void xp_recorder_add_counter(xp_recorder *recorder, const xp_recorded_counter *counter);
// All of a recorder's stand-ins are for one kind of event, which is in no group.
void xp_recorder_add_stand_in(xp_recorder *recorder, const xp_stand_in *stand_in);
// Has stacks unwound while recording. The stage is the recorder's. None of its rings may be
// overwritten.
xp_unwinding *xp_recorder_add_unwinding(xp_recorder *recorder, const xp_unwinding_options *options);
// Has the event `wall` made, after unwinding has been added. This stage is the recorder's too.
xp_wall *xp_recorder_add_wall(xp_recorder *recorder, const xp_wall_options *options);
// Has the stage learn of the running processes from what is now put in a writer.
void xp_recorder_observe(xp_recorder *recorder, xp_writer *writer);
// Follows the thread of the counter that was added last, which carries the records about tasks. If
// that is inherited, it also follows all that the thread starts.
void xp_recorder_follow(xp_recorder *recorder, int tid);
// The followed threads that have not ended. Free with xp_free.
int *xp_recorder_followed(const xp_recorder *recorder, size_t *count);

// The recording ends when a `decisive` descriptor fires, or when all the others have. A counter
// fires when its tasks have ended, a process when it has.
void xp_recorder_watch(xp_recorder *recorder, int fd, bool is_counter, bool decisive);

// The thread also ends on an interrupt or a failed write. At the end it finishes a pipe, unless
// that has a namer.
xp_error *xp_recorder_start(xp_recorder *recorder, xp_writer *writer);
// Readable once the thread has ended.
int xp_recorder_fd(const xp_recorder *recorder);
xp_recorder_totals xp_recorder_totals_so_far(const xp_recorder *recorder);

// Switches the counters on or off.
void xp_recorder_enable(xp_recorder *recorder, bool enabled);
// Has the thread write out all that the rings hold, overwritten ones too, and end. Unless `final`,
// the counters run on and the recorder can be started again.
void xp_recorder_stop(xp_recorder *recorder, bool final);
// Ends a thread that is stuck on a pipe that nobody reads.
void xp_recorder_abandon(xp_recorder *recorder);
// Waits for the thread and hands over its failure. `over` says that it cannot be started again.
xp_error *xp_recorder_join(xp_recorder *recorder, bool *over);
