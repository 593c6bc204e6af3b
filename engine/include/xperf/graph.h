#pragma once
#include "xperf/calltree.h"
#include "xperf/output.h"

// One row's call graph. A tree holds one at a time, whose node 0 is the row itself.
typedef struct xp_graph_node {
    uint32_t frame;
    uint32_t first_branch, branch_count; // they lie together, after it
    double period, samples;
    double own_period, own_samples; // of the stacks that end here
} xp_graph_node;

typedef struct xp_graph_request {
    uint32_t first_node; // a root, or a total's `first_node`; 0 for no branches
    bool upwards;        // towards the root
    double least_period;
    double least_share; // of the branch's parent
} xp_graph_request;

// Merges the branches that lead on from those nodes. No stack may be added afterwards.
const xp_graph_node *xp_calltree_graph(xp_calltree *tree, const xp_graph_request *request,
                                       size_t *count);
// The name is copied, and has to be inert.
void xp_calltree_name_frame(xp_calltree *tree, uint32_t frame, const char *name);
// Puts heavier branches first. From here on, each frame of the graph needs a name.
void xp_graph_sort(xp_calltree *tree);

typedef enum xp_graph_amount { XP_GRAPH_PERCENT, XP_GRAPH_PERIOD, XP_GRAPH_COUNT } xp_graph_amount;

typedef struct xp_graph_style {
    uint32_t root;  // the node whose branches are written
    uint32_t limit; // of branches at one point, or of stacks
    xp_graph_amount amount;
    double threshold;     // as a share
    double period, total; // the row's and the event's

    bool fractal;   // a tree's shares are of the parent
    size_t columns; // if not 0, `shorten` is given each name of a tree that would pass them
    void (*shorten)(uint32_t frame, uint32_t width);

    bool folded;      // a stack is one line
    const char *head; // a frame before each stack, or NULL
} xp_graph_style;

void xp_graph_put_tree(const xp_calltree *tree, const xp_graph_style *style, xp_output *output);
// The stacks that reach the threshold, heaviest first.
void xp_graph_put_stacks(const xp_calltree *tree, const xp_graph_style *style, xp_output *output);
