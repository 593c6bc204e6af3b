#pragma once
// Builds an xp_recording from a file's header or from the records that open a pipe.

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "xperf/error.h"
#include "xperf/recording.h"

// Where the fields that order and identify a record lie, in bytes; 0 when absent.
typedef struct xp_field_offsets {
    uint16_t sample_id, sample_time; // from the start of a sample
    uint16_t other_id, other_time;   // back from the end of any other record
    uint16_t other_size;
} xp_field_offsets;

typedef struct xp_header {
    xp_recording recording;
    xp_field_offsets *offsets; // by event
    bool times_align;          // every event's records have their time in the same place
    size_t event_capacity;
    xp_map event_by_id;
    xp_arena arena;
    bool unfinished;       // the recorder never came back to write the size of the data
    bool features_missing; // the file is shorter than its header says
} xp_header;

// For the file format. `data` is the part of the file that holds records.
xp_error *xp_header_read_file(xp_header *header, xp_bytes file, xp_bytes *data);
// For the pipe format: takes in a record, still in the file's byte order, if it describes the file.
xp_error *xp_header_read_record(xp_header *header, uint32_t type, xp_cursor body);
// Copies a feature section, and takes from it what the engine needs.
void xp_header_set_feature(xp_header *header, uint64_t feature, xp_bytes section);
void xp_header_deinit(xp_header *header);

enum { XP_NO_EVENT = -1 };

// The index of the event that wrote a kernel record, or XP_NO_EVENT.
static inline int xp_header_event_of(const xp_header *header, const uint8_t *record, size_t size,
                                     bool is_sample) {
    if (header->recording.event_count <= 1)
        return (int)header->recording.event_count - 1;
    size_t offset = is_sample ? header->offsets->sample_id : header->offsets->other_id;
    if (!offset)
        return 0;
    if (offset + 8 > size)
        return XP_NO_EVENT;
    uint64_t id = xp_load64(is_sample ? record + offset : record + size - offset);
    const xp_map_entry *entry = xp_map_find(&header->event_by_id, id);
    // Records that the recorder made up have no id.
    if (entry)
        return (int)entry->number;
    return id == 0 || !is_sample ? 0 : XP_NO_EVENT;
}
