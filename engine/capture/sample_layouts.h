#pragma once
// How the records of the counters that a recorder has opened are laid out. Any thread may look.

#include "base/map.h"
#include "perfdata/decode.h"
#include "xperf/unwinding.h"

typedef struct xp_sample_layout {
    xp_unwound_event given;
    xp_recorded_event fields; // what the decoder needs
    uint32_t number;
} xp_sample_layout;

typedef struct xp_sample_layouts {
    xp_sample_layout *items;
    size_t count, capacity;
    bool identified;    // if not, there is one event and perhaps its twin
    xp_map events;      // by id
    xp_map written_ids; // by the id of a twin's counter
} xp_sample_layouts;

typedef struct xp_sample_task {
    int32_t pid, tid;
} xp_sample_task;

uint32_t xp_sample_layouts_add(xp_sample_layouts *layouts, const xp_unwound_event *event);
void xp_sample_layouts_deinit(xp_sample_layouts *layouts);
const xp_sample_layout *xp_layout_by_id(const xp_sample_layouts *layouts, uint64_t id);
const xp_sample_layout *xp_layout_of(const xp_sample_layouts *layouts, const void *record,
                                     bool of_twin);
uint64_t xp_time_of_record(const xp_sample_layout *layout, const void *record);
xp_sample_task xp_task_of_sample(const xp_sample_layout *layout, const void *record);
// Gives the thread, the time and all that follows the fixed fields.
xp_sample xp_decode_sample(const xp_sample_layout *layout, const void *record);
