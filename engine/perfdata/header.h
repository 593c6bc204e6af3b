#pragma once
// Builds an xp_recording from a file's header or from the records that open a pipe.

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "perfdata/input.h"
#include "xperf/recording.h"

// Where the fields of a fixed size lie, in bytes; 0 when absent.
typedef struct xp_field_offsets {
    uint8_t sample_id, sample_time, ip, task, addr, cpu, period; // from the start of a sample
    uint8_t fixed_size;           // up to its first field of varying size
    uint8_t other_id, other_time; // back from the end of any other record
    uint8_t other_size;
    uint32_t shape; // not 0, and the same for events whose samples have the same fields
} xp_field_offsets;

typedef struct xp_header {
    xp_recording recording;
    xp_field_offsets *offsets; // by event
    bool times_align;          // every event's records have their time in the same place
    bool defers_chains;        // some event's user frames come after its samples
    size_t event_capacity;
    xp_map event_by_id;
    xp_arena arena;
    xp_block *head, *tail; // what lies before and after a file's records, or NULL
    bool unfinished;       // the recorder never came back to write the size of the data
    bool features_missing; // the file is shorter than its header says
} xp_header;

// For the file format. `input` has the whole file selected, and is left with its records.
xp_error *xp_header_read_file(xp_header *header, xp_input *input);
// For the pipe format: takes in a record, still in the file's byte order, if it describes the file.
xp_error *xp_header_read_record(xp_header *header, uint32_t type, xp_cursor body);
xp_error *xp_header_add_event(xp_header *header, xp_cursor stored, xp_cursor ids);
// Old files name events by their config alone.
void xp_header_read_event_type(xp_header *header, xp_cursor entry);
// Keeps a feature section, or a copy of it, and takes from it what the engine needs.
void xp_header_use_feature(xp_header *header, uint64_t feature, xp_bytes section);
void xp_header_copy_feature(xp_header *header, uint64_t feature, xp_bytes section);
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
