// Packs the rows of a track, and reads them back merged by time and node.
#include "base/memory.h"
#include "base/sort.h"
#include "base/varint.h"
#include "export/export.h"

// The low bits of a packed node say which of a row's other numbers differ from the last row's.
enum { NEW_WEIGHT = 1, NEW_SAMPLES = 2, FLAG_BITS = 2 };

xp_track *xp_export_track(xp_export *self, uint32_t number) {
    while (self->tracks.count <= number)
        *XP_APPEND(self->tracks) = (xp_track){.bytes.fd = -1};
    return &self->tracks.items[number];
}

// Time goes back only where another recording begins, and the difference then wraps around.
void xp_track_add(xp_track *track, xp_export_row row) {
    unsigned flags = (row.weight != track->last.weight ? NEW_WEIGHT : 0) |
                     (row.samples != track->last.samples ? NEW_SAMPLES : 0);
    xp_put_varint(&track->bytes, row.time - track->last.time);
    xp_put_varint(&track->bytes, (uint64_t)row.node << FLAG_BITS | flags);
    if (flags & NEW_WEIGHT)
        xp_put_varint(&track->bytes, row.weight);
    if (flags & NEW_SAMPLES)
        xp_put_varint(&track->bytes, row.samples);
    track->last = row;
    track->weight += row.weight;
}

static inline void unpack_next(xp_track_reader *reader) {
    reader->has_next = reader->at < reader->end;
    if (!reader->has_next)
        return;
    reader->next.time += xp_take_varint(&reader->at);
    uint64_t code = xp_take_varint(&reader->at);
    reader->next.node = code >> FLAG_BITS;
    if (code & NEW_WEIGHT)
        reader->next.weight = xp_take_varint(&reader->at);
    if (code & NEW_SAMPLES)
        reader->next.samples = xp_take_varint(&reader->at);
}

xp_track_reader xp_export_read_track(const xp_export *self, uint32_t track, uint64_t time_step) {
    const xp_output *bytes = &self->tracks.items[track].bytes;
    xp_track_reader reader = {.time_step = time_step};
    if (bytes->size) {
        reader.at = bytes->bytes;
        reader.end = bytes->bytes + bytes->size;
        unpack_next(&reader);
    }
    return reader;
}

static uint64_t node_of_row(const void *row) {
    return ((const xp_export_row *)row)->node;
}

static void sort_rows(xp_export *self) {
    enum { FEW = 96 }; // for which a radix sort takes longer to set up
    xp_export_row *rows = self->rows.items;
    if (self->rows.count > FEW) {
        self->rows.items = xp_sorted_by(rows, self->rows.count, sizeof *rows, node_of_row);
        self->rows.capacity = self->rows.count;
        return;
    }
    for (size_t i = 1; i < self->rows.count; i++) {
        xp_export_row row = rows[i];
        size_t at = i;
        for (; at && rows[at - 1].node > row.node; at--)
            rows[at] = rows[at - 1];
        rows[at] = row;
    }
}

static inline xp_export_row take_row(const xp_export *self, xp_track_reader *reader) {
    xp_export_row row = reader->next;
    row.node = self->final_nodes[row.node];
    unpack_next(reader);
    return row;
}

// Adds the rows that follow the first within one step of time.
static void merge_rows(xp_export *self, xp_track_reader *reader, uint64_t start) {
    self->row_of_node[self->rows.items->node] = 1;
    while (reader->has_next && reader->next.time - start < reader->time_step) {
        xp_export_row row = take_row(self, reader);
        uint32_t *place = &self->row_of_node[row.node];
        if (*place) {
            self->rows.items[*place - 1].weight += row.weight;
            self->rows.items[*place - 1].samples += row.samples;
        } else {
            row.time = self->rows.items->time;
            *XP_APPEND(self->rows) = row;
            *place = self->rows.count;
        }
    }
    for (size_t i = 0; i < self->rows.count; i++)
        self->row_of_node[self->rows.items[i].node] = 0;
    sort_rows(self);
}

size_t xp_export_next_rows(xp_export *self, xp_track_reader *reader, const xp_export_row **rows) {
    self->rows.count = 0;
    if (reader->has_next) {
        xp_export_row first = take_row(self, reader);
        if (reader->time_step > 1)
            first.time /= reader->time_step;
        *XP_APPEND(self->rows) = first;
        uint64_t start = first.time * reader->time_step;
        if (reader->has_next && reader->next.time - start < reader->time_step)
            merge_rows(self, reader, start);
    }
    *rows = self->rows.items;
    return self->rows.count;
}

uint64_t xp_export_last_time(const xp_export *self) {
    return self->last_time;
}
