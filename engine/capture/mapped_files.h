#pragma once
// What the recorder does about the file behind each executable mapping.

#include "capture/records.h"
#include "xperf/writer.h"

// Holds the file. If the record, whose `misc` is given apart, had no
// build-id, it gets the file's, or else the file's version. Returns whether it was changed.
bool xp_note_mapped_file(xp_writer *writer, xp_mapping_body *map, uint16_t *misc, bool is_new);
void xp_set_mapped_build_id(xp_mapping_body *map, uint16_t *misc, const xp_build_id *id);
// Adds it to a file's table of build-ids, for a record that is being written.
void xp_list_mapped_file(xp_writer *writer, const xp_mapping_body *map, uint16_t misc);
