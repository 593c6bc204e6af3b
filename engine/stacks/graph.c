// Draws one row's call graph from the shared tree, visiting only the branches that will be shown.

#include <string.h>

#include "base/memory.h"
#include "stacks/calltree.h"

// A node, and how much of the row's cost went through it.
typedef struct strand {
    uint32_t node, frame;
    double period, samples;
} strand;

// Strands that go through the same frames, and make a node of the graph that has no branches yet.
typedef struct bundle {
    size_t first, count;
    uint32_t node;
} bundle;

typedef struct drawing {
    xp_whole_tree *tree;
    const xp_graph_request *request;
    struct {
        strand *items;
        size_t count, capacity;
    } strands;
    struct {
        bundle *items;
        size_t count, capacity;
    } bundles;
} drawing;

static void add_strand(drawing *self, uint32_t node, double period, double samples) {
    uint32_t frame = self->tree->shape.nodes[node].frame;
    *XP_APPEND(self->strands) = (strand){node, frame, period, samples};
    self->tree->sums[frame].period += period;
    self->tree->sums[frame].samples += samples;
}

static void follow(drawing *self, strand from) {
    const xp_call_node *nodes = self->tree->shape.nodes;
    uint32_t parent = nodes[from.node].parent;
    if (!self->request->upwards)
        for (uint32_t child = nodes[from.node].first_child; child;
             child = nodes[child].next_sibling)
            add_strand(self, child, nodes[child].period, nodes[child].samples);
    else if (nodes[parent].parent)
        add_strand(self, parent, from.period, from.samples);
}

static int by_frame(const void *a, const void *b) {
    uint32_t left = ((const strand *)a)->frame, right = ((const strand *)b)->frame;
    return XP_COMPARE(left, right);
}

// Replaces the strands from `first` on by those of the frames that weigh enough, in bundles.
static void bundle_strands(drawing *self, size_t first, double parent_period) {
    xp_graph_node *sums = self->tree->sums;
    strand *strands = self->strands.items;
    double least = parent_period * self->request->least_share;
    least = least > self->request->least_period ? least : self->request->least_period;
    size_t kept = first;
    bool mixed = false;
    for (size_t i = first; i < self->strands.count; i++) {
        if (sums[strands[i].frame].period >= least) {
            strands[kept++] = strands[i];
            mixed |= strands[i].frame != strands[first].frame;
        } else {
            sums[strands[i].frame] = (xp_graph_node){0};
        }
    }
    self->strands.count = kept;
    if (mixed)
        qsort(strands + first, kept - first, sizeof *strands, by_frame);
    for (size_t at = first, end = first; at < kept; at = end) {
        uint32_t frame = strands[at].frame;
        while (end < kept && strands[end].frame == frame)
            end++;
        *XP_APPEND(self->bundles) = (bundle){at, end - at, self->tree->graph.count};
        sums[frame].frame = frame;
        *XP_APPEND(self->tree->graph) = sums[frame];
        sums[frame] = (xp_graph_node){0};
    }
}

// What does not go on along the strands from `first` ends at the node.
static xp_graph_node with_own_cost(const drawing *self, size_t first, xp_graph_node node) {
    node.own_period = node.period;
    node.own_samples = node.samples;
    for (size_t i = first; i < self->strands.count; i++) {
        node.own_period -= self->strands.items[i].period;
        node.own_samples -= self->strands.items[i].samples;
    }
    return node;
}

const xp_graph_node *xp_calltree_graph(xp_calltree *tree, const xp_graph_request *request,
                                       size_t *count) {
    xp_whole_tree *whole = (xp_whole_tree *)tree;
    if (!whole->sums) {
        whole->sums = xp_alloc(whole->frame_limit + 1, sizeof *whole->sums);
        whole->names = xp_alloc(whole->frame_limit + 1, sizeof *whole->names);
    }
    drawing self = {.tree = whole, .request = request};
    bundle start = {0};
    whole->graph.count = 0;
    *XP_APPEND(whole->graph) = (xp_graph_node){0};
    for (uint32_t node = request->first_node; node; start.count++) {
        const xp_call_node *found = &tree->nodes[node];
        *XP_APPEND(self.strands) = (strand){node, found->frame, found->period, found->samples};
        whole->graph.items->period += found->period;
        node = found->parent ? whole->next_of_class[node] : 0;
    }
    *XP_APPEND(self.bundles) = start;
    while (self.bundles.count) {
        bundle next = self.bundles.items[--self.bundles.count];
        // Bundles come off in reverse, so the strands after this one's are finished with.
        size_t end = self.strands.count = next.first + next.count;
        for (size_t i = next.first; i < end; i++)
            follow(&self, self.strands.items[i]);
        xp_graph_node node = with_own_cost(&self, end, whole->graph.items[next.node]);
        node.first_branch = whole->graph.count;
        bundle_strands(&self, end, node.period);
        node.branch_count = whole->graph.count - node.first_branch;
        whole->graph.items[next.node] = node;
    }
    free(self.strands.items);
    free(self.bundles.items);
    *count = whole->graph.count;
    return whole->graph.items;
}

void xp_calltree_name_frame(xp_calltree *tree, uint32_t frame, const char *name) {
    xp_whole_tree *whole = (xp_whole_tree *)tree;
    whole->names[frame] = xp_arena_copy(&whole->name_bytes, name, strlen(name));
}

static int heavier(const void *a, const void *b, void *context) {
    const xp_graph_node *left = a, *right = b;
    const char **names = context;
    int order = XP_COMPARE(right->period, left->period);
    order = order ? order : strcmp(names[left->frame], names[right->frame]);
    return order ? order : XP_COMPARE(right->own_period, left->own_period);
}

void xp_graph_sort(xp_calltree *tree) {
    xp_whole_tree *whole = (xp_whole_tree *)tree;
    xp_graph_node *nodes = whole->graph.items;
    for (size_t i = 0; i < whole->graph.count; i++)
        if (nodes[i].branch_count > 1)
            qsort_r(nodes + nodes[i].first_branch, nodes[i].branch_count, sizeof *nodes, heavier,
                    whole->names);
}
