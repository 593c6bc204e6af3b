#pragma once
#include "xperf/hist.h"
#include "xperf/session.h"

// Stacks merged by their common beginnings. The caller decides what a frame is, by mapping each
// location to a frame number, and keeps stacks apart by giving them different roots.
typedef struct xp_call_node {
    uint32_t parent, frame; // a root has parent 0, and its number as `frame`
    uint32_t first_child, next_sibling;
    double period, samples; // with everything below
} xp_call_node;

// Node 0 stands for none.
typedef struct xp_calltree {
    xp_call_node *nodes;
    uint32_t count;
} xp_calltree;

typedef struct xp_frame_map {
    const xp_session *session;
    const uint32_t *frame_of_location;
    bool inlines;       // every location's inlined calls have been expanded, and count as frames
    bool leaf_first;    // callers lie below their callees
    uint32_t cut_frame; // put outermost in stacks that were cut, unless 0
    bool by_line;       // one function may be several frames
} xp_frame_map;

xp_calltree *xp_calltree_new(void);
void xp_calltree_free(xp_calltree *tree);
uint32_t xp_calltree_root(xp_calltree *tree, uint32_t root);
// Adds the stacks of a collector's rows, whose first field is their period. `roots` counts from 1,
// and 0 leaves a row out.
void xp_calltree_add_rows(xp_calltree *tree, const xp_frame_map *map, const xp_hist *rows,
                          uint32_t leaf_key, uint32_t stack_key, const uint32_t *roots);
// It is added if it is new.
uint32_t xp_calltree_child(xp_calltree *tree, uint32_t parent, uint32_t frame);

// What passes through one class of frames under one root. Recursion counts once.
typedef struct xp_call_total {
    uint32_t root, class_number;
    uint32_t first_node; // of the outermost nodes of this class, for xp_calltree_graph
    double period, samples;
} xp_call_total;

// Frames of class 0 get no total. The result is the tree's, until the next call.
const xp_call_total *xp_calltree_totals(xp_calltree *tree, const uint32_t *class_of_frame,
                                        size_t class_count, size_t *count);
// What passes through any of several totals, given by their first nodes. A stack counts once.
double xp_calltree_joint_period(xp_calltree *tree, const uint32_t *first_nodes, size_t count);
