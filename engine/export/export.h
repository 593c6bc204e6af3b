#pragma once
// The inside of an export, shared by its writers.

#include "base/intern.h"
#include "base/output.h"
#include "xperf/export.h"

enum { XP_EXPORT_TOP = 1 }; // the tree's only root

typedef struct xp_export_node {
    uint32_t parent, frame, depth;
} xp_export_node;

// Its rows are packed, since a track may have one for each of millions of samples.
typedef struct xp_track {
    xp_output bytes;
    xp_export_row last;
    uint64_t weight;
} xp_track;

// Gives some of many ids dense numbers from 0, and is emptied in the time that took.
typedef struct xp_subset {
    uint32_t *number_plus_one, *ids, count;
} xp_subset;

struct xp_export {
    xp_calltree *tree; // until it is finished
    struct {
        xp_track *items;
        size_t count, capacity;
    } tracks;
    uint64_t last_time;
    xp_interner strings, descriptions;
    uint32_t *description_of_frame;
    size_t frame_capacity;
    bool has_equal_frames;

    // Made by finishing.
    xp_export_frame *frames; // those in use, by name
    xp_export_node *nodes;   // each before its callees; node 0 is above all stacks
    uint32_t *final_nodes;   // by the tree's
    uint32_t frame_count, node_count, max_depth;

    // Scratch for reading and writing.
    struct {
        xp_export_row *items;
        size_t count, capacity;
    } rows;
    uint32_t *row_of_node; // plus one; all 0 between uses
    uint32_t *path;
    xp_subset track_nodes, track_frames;
};

xp_track *xp_export_track(xp_export *self, uint32_t number);
void xp_track_add(xp_track *track, xp_export_row row);

// Runs the statement that follows with `row` set to each row of a track in turn.
// NOLINTBEGIN(bugprone-macro-parentheses): `row` is a name to declare
#define XP_EACH_ROW(export, track, row)                                                            \
    for (xp_track_reader reader_ = xp_export_read_track(export, track, 1); reader_.has_next;)      \
        for (const xp_export_row *row, *end_ = xp_export_rows_end(export, &reader_, &(row));       \
             (row) < end_; (row)++)
// NOLINTEND(bugprone-macro-parentheses)

static inline const xp_export_row *xp_export_rows_end(xp_export *self, xp_track_reader *reader,
                                                      const xp_export_row **rows) {
    size_t count = xp_export_next_rows(self, reader, rows);
    return *rows + count;
}
