#pragma once
// Drops the records that the kernel cannot be asked to leave out: other tasks' samples of an event
// that had to be opened on whole CPUs, and the copies made when a thread has an event twice.
// Its events all sample the CPU and the identifier.

#include <linux/perf_event.h>

#include "base/map.h"
#include "xperf/recorder.h"

// A zeroed screen is empty.
typedef struct xp_screen {
    xp_map first_ids;     // by id
    xp_map followed_only; // ids
    xp_map streams;       // by thread and first id: the id in use, and whether it was seen lately
    xp_map tasks;         // followed threads: when each ended
    uint64_t since;       // earlier samples are not the followed tasks'; an exec brings it forward
} xp_screen;

void xp_screen_deinit(xp_screen *screen);
void xp_screen_add_counter(xp_screen *screen, const xp_recorded_counter *counter, bool collapses);
void xp_screen_follow(xp_screen *screen, uint32_t tid);
bool xp_screen_is_running(const xp_map_entry *task);
// Notes the births and deaths among some records.
void xp_screen_track(xp_screen *screen, const char *records, size_t size);
// Compacts records that carry identifiers, and returns their new size.
size_t xp_screen_apply(xp_screen *screen, char *records, size_t size);
// Forgets what has been idle or dead since the last call, which should be seconds ago.
void xp_screen_sweep(xp_screen *screen);
