#pragma once
// What the recorder's thread and its set-up share.

#include <poll.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/output.h"
#include "base/parallel.h"
#include "capture/flight_log.h"
#include "capture/readings.h"
#include "capture/screen.h"
#include "capture/stand_ins.h"
#include "capture/unwinding.h"
#include "capture/wall/wall.h"
#include "xperf/recorder.h"
#include "xperf/ring.h"

typedef struct xp_recorder_ring {
    xp_ring ring;
    int cpu;
    bool overwrite;
    uint64_t full_since; // the time of its last sample, if this round found it full
} xp_recorder_ring;

struct xp_recorder {
    xp_recorder_options options;
    struct {
        xp_recorder_ring *items;
        size_t count, capacity;
    } rings;
    struct {
        xp_recorded_counter *items;
        size_t count, capacity;
    } counters;
    struct { // those that all have to fire, and have not
        struct pollfd *items;
        size_t count, capacity;
    } watched;
    int decisive_fd, request_fd, ended_fd;
    atomic_bool final;
    xp_background thread;

    xp_writer *writer;
    xp_unwinding *unwinding; // or NULL
    xp_wall *wall;           // likewise
    xp_tasks *tasks;
    xp_stand_ins *stand_ins; // or NULL
    xp_screen screen;
    xp_readings readings;
    xp_output round;           // the records taken from the rings
    xp_flight_log *flight_log; // for when samples are written only at a snapshot; else NULL
    // Mapping records to which the scout has added, and their offsets by the hash of the original.
    xp_output completed;
    xp_map completed_at;
    unsigned idle_rounds;
    struct pollfd *polled;
    uint64_t sample_times[2], enable_at_ms;
    uint64_t last_start_ms; // when it last saw a process start, if it holds files
    bool follows_tasks;
    uint64_t announced; // lost records that were reported ahead of the kernel
    xp_recorder_totals totals;
    xp_error *error;
};

// Peeks at the new records, and notes the files that they map. True if a process is starting.
bool xp_recorder_scout(xp_recorder *recorder);
// Puts what the scout has learnt into the copies of the records that it saw.
void xp_recorder_complete_mappings(xp_recorder *recorder, char *records, size_t size);
// Writes out what has been scouted, and with `snapshot` what the overwritten rings hold.
xp_error *xp_recorder_write_round(xp_recorder *recorder, bool snapshot);
// Adds a record for losses that the kernel had no later record to report with.
void xp_recorder_settle_losses(xp_recorder *recorder);
