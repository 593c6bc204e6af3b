#pragma once
// The inside of an export, shared by its writers.

#include "base/intern.h"
#include "base/output.h"
#include "xperf/export.h"

typedef struct xp_export_node {
    uint32_t parent, frame, depth;
} xp_export_node;

typedef struct xp_export_row {
    uint32_t track, node;
    uint64_t time, weight, samples;
} xp_export_row;

// Gives some of many ids dense numbers from 0, and is emptied in the time that took.
typedef struct xp_subset {
    uint32_t *number_plus_one, *ids, count;
} xp_subset;

struct xp_export {
    xp_calltree *tree;
    xp_interner strings, given_frames;
    struct {
        xp_export_row *items; // once finished: by track, time and node
        size_t count, capacity;
    } rows;

    // Made by finishing.
    xp_export_frame *frames; // those in use, by name
    xp_export_node *nodes;   // each before its callees; node 0 is above all stacks
    uint32_t frame_count, node_count, max_depth;
    size_t *track_starts; // in `rows`, with one more for the end
    uint32_t track_count;
    xp_subset track_nodes, track_frames; // a writer's scratch
};

// Fills in the frames of a node's stack, outermost first, and returns how many they are.
static inline uint32_t xp_export_path(const xp_export *self, uint32_t node, uint32_t *frames) {
    for (const xp_export_node *at = &self->nodes[node]; at->depth; at = &self->nodes[at->parent])
        frames[at->depth - 1] = at->frame;
    return self->nodes[node].depth;
}
