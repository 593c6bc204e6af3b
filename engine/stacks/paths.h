#pragma once
// Finds the node of a call tree at which a sample's stack ends. This is the one way by which
// samples get into a tree, whether for children totals, call graphs or an export.

#include "xperf/calltree.h"

// It remembers where each stack's callers led, so that they are followed once for all its leaves.
typedef struct xp_path_finder {
    xp_calltree *tree;
    const xp_frame_map *map;
    const xp_location *locations;
    struct xp_placed_stack *stacks; // by id
    size_t stack_capacity;
    struct {
        struct xp_path_step *items; // those of the latest stack, from its root
        size_t count, capacity;
    } latest;
    uint32_t latest_top;
} xp_path_finder;

// No location may be added to the session while it is in use.
xp_path_finder xp_path_finder_for(xp_calltree *tree, const xp_frame_map *map);
void xp_path_finder_deinit(xp_path_finder *self);
// Adds the nodes that are new. `top` is the node under which the stack begins.
uint32_t xp_find_path(xp_path_finder *self, uint32_t top, uint32_t leaf, uint32_t stack);
