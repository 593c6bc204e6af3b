#pragma once
// Drops the copies that are made when a thread has an event twice: one inherited, and one opened on
// it while the recorder attached. Its events all sample the CPU and the identifier.

#include <linux/perf_event.h>

#include "base/map.h"
#include "xperf/recorder.h"

// A zeroed screen is empty.
typedef struct xp_screen {
    xp_map first_ids; // by id
    xp_map streams;   // by thread and first id: the id in use, and whether it was seen lately
} xp_screen;

void xp_screen_deinit(xp_screen *screen);
void xp_screen_add_counter(xp_screen *screen, const xp_recorded_counter *counter);
// Compacts records that carry identifiers, and returns their new size.
size_t xp_screen_apply(xp_screen *screen, char *records, size_t size);
// Forgets what has been idle since the last call, which should be seconds ago.
void xp_screen_sweep(xp_screen *screen);
