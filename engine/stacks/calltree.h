#pragma once
// The inside of a call tree, shared by building it and by drawing graphs from it.

#include "base/arena.h"
#include "base/map.h"
#include "xperf/graph.h"

typedef struct xp_whole_tree {
    xp_calltree shape;
    size_t capacity;
    xp_map roots;
    xp_index later_children; // by parent and frame; a first child is found through its parent
    uint32_t frame_limit;    // above every frame number
    uint32_t *next_of_class; // by node: links the nodes of one total
    struct {
        xp_call_total *items;
        size_t count, capacity;
    } totals;
    struct {
        xp_graph_node *items;
        size_t count, capacity;
    } graph;
    xp_graph_node *sums; // scratch, by frame; all zero between uses
    const char **names;  // by frame; both are made with the first graph
    xp_arena name_bytes;
} xp_whole_tree;
