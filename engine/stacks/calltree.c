#include "stacks/calltree.h"

#include "base/memory.h"
#include "hist/rows.h"
#include "stacks/paths.h"

static uint32_t append_node(xp_whole_tree *self, uint32_t parent, uint32_t frame) {
    xp_calltree *tree = &self->shape;
    tree->nodes = xp_reserve(tree->nodes, &self->capacity, tree->count + 1ULL, sizeof *tree->nodes);
    tree->nodes[tree->count] = (xp_call_node){.parent = parent, .frame = frame};
    return tree->count++;
}

xp_calltree *xp_calltree_new(void) {
    xp_whole_tree *self = xp_alloc(1, sizeof *self);
    append_node(self, 0, 0);
    return &self->shape;
}

void xp_calltree_free(xp_calltree *tree) {
    xp_whole_tree *self = (xp_whole_tree *)tree;
    free(tree->nodes);
    xp_map_deinit(&self->roots);
    xp_index_deinit(&self->later_children);
    free(self->next_of_class);
    free(self->totals.items);
    free(self->graph.items);
    free(self->sums);
    free(self->names);
    xp_arena_deinit(&self->name_bytes);
    free(self);
}

uint32_t xp_calltree_root(xp_calltree *tree, uint32_t root) {
    xp_whole_tree *self = (xp_whole_tree *)tree;
    xp_map_entry *entry = xp_map_ensure(&self->roots, root);
    if (!entry->number)
        entry->number = append_node(self, 0, root);
    return entry->number;
}

uint32_t xp_calltree_child(xp_calltree *tree, uint32_t parent, uint32_t frame) {
    xp_whole_tree *self = (xp_whole_tree *)tree;
    xp_call_node *nodes = self->shape.nodes;
    uint32_t first = nodes[parent].first_child, child;
    if (first && nodes[first].frame == frame)
        return first;
    uint64_t hash = xp_hash_mix(0, (uint64_t)parent << 32 | frame);
    if (first)
        for (xp_probe probe = xp_index_probe(&self->later_children, hash);
             xp_probe_next(&probe, &child);)
            if (nodes[child].parent == parent && nodes[child].frame == frame)
                return child;

    child = append_node(self, parent, frame);
    nodes = self->shape.nodes;
    self->frame_limit = frame < self->frame_limit ? self->frame_limit : frame + 1;
    if (first) {
        nodes[child].next_sibling = nodes[first].next_sibling;
        nodes[first].next_sibling = child;
        xp_index_insert(&self->later_children, hash, child);
    } else {
        nodes[parent].first_child = child;
    }
    return child;
}

typedef struct cost {
    double period, samples;
} cost;

static void add_to_callers(xp_calltree *tree, uint32_t node, cost added) {
    for (; node; node = tree->nodes[node].parent) {
        tree->nodes[node].period += added.period;
        tree->nodes[node].samples += added.samples;
    }
}

// The same for all nodes in one pass, since each comes after its caller.
static void add_all_to_callers(xp_calltree *tree, cost *added) {
    for (uint32_t node = tree->count - 1; node; node--) {
        xp_call_node *own = &tree->nodes[node];
        own->period += added[node].period;
        own->samples += added[node].samples;
        added[own->parent].period += added[node].period;
        added[own->parent].samples += added[node].samples;
    }
}

void xp_calltree_add_rows(xp_calltree *tree, const xp_frame_map *map, const xp_hist *rows,
                          uint32_t leaf_key, uint32_t stack_key, const uint32_t *roots) {
    enum { AHEAD = 8, USUAL_DEPTH = 32 };
    XP_AUTOFREE uint32_t *ends = xp_alloc(rows->count + 1ULL, sizeof *ends);
    xp_path_finder finder = xp_path_finder_for(tree, map);
    for (uint32_t row = 0; row < rows->count; row++) {
        const uint64_t *keys = xp_hist_keys(rows, row);
        if (row + AHEAD < rows->count)
            __builtin_prefetch(
                xp_session_stack(map->session, xp_hist_keys(rows, row + AHEAD)[stack_key]));
        if (roots[row])
            ends[row] = xp_find_path(&finder, xp_calltree_root(tree, roots[row] - 1),
                                     keys[leaf_key], keys[stack_key]);
    }
    xp_path_finder_deinit(&finder);

    // One of many recordings touches little of the tree, and must not pay for all of it.
    bool are_few = rows->count < tree->count / USUAL_DEPTH;
    XP_AUTOFREE cost *added = are_few ? NULL : xp_alloc_table(tree->count * sizeof *added);
    for (uint32_t row = 0; row < rows->count; row++) {
        const xp_cell *cells = xp_hist_cells(rows, row);
        cost own = {(double)cells[1].whole + cells[1].rest, (double)cells[0].whole + cells[0].rest};
        if (added) {
            added[ends[row]].period += own.period;
            added[ends[row]].samples += own.samples;
        } else {
            add_to_callers(tree, ends[row], own);
        }
    }
    if (added)
        add_all_to_callers(tree, added);
}

typedef struct class_state {
    uint32_t depth;          // how many of its frames are on the path
    uint32_t total_plus_one; // its latest total, which may be an earlier root's
} class_state;

static void count_outermost(xp_whole_tree *self, uint32_t root, uint32_t class_number,
                            class_state *state, uint32_t node) {
    if (!state->total_plus_one || self->totals.items[state->total_plus_one - 1].root != root) {
        *XP_APPEND(self->totals) = (xp_call_total){.root = root, .class_number = class_number};
        state->total_plus_one = self->totals.count;
    }
    xp_call_total *total = &self->totals.items[state->total_plus_one - 1];
    total->period += self->shape.nodes[node].period;
    total->samples += self->shape.nodes[node].samples;
    self->next_of_class[node] = total->first_node;
    total->first_node = node;
}

static void total_root(xp_whole_tree *self, uint32_t top, const uint32_t *class_of_frame,
                       class_state *classes) {
    const xp_call_node *nodes = self->shape.nodes;
    for (uint32_t node = nodes[top].first_child; node;) {
        uint32_t class_number = class_of_frame[nodes[node].frame];
        if (classes[class_number].depth++ == 0 && class_number)
            count_outermost(self, nodes[top].frame, class_number, &classes[class_number], node);
        uint32_t next = nodes[node].first_child;
        for (; !next && node != top; node = nodes[node].parent) {
            classes[class_of_frame[nodes[node].frame]].depth--;
            next = nodes[node].next_sibling;
        }
        node = next;
    }
}

const xp_call_total *xp_calltree_totals(xp_calltree *tree, const uint32_t *class_of_frame,
                                        size_t class_count, size_t *count) {
    xp_whole_tree *self = (xp_whole_tree *)tree;
    XP_AUTOFREE class_state *classes = xp_alloc(class_count, sizeof *classes);
    free(self->next_of_class);
    self->next_of_class = xp_alloc(tree->count, sizeof *self->next_of_class);
    self->totals.count = 0;
    for (size_t i = 0; i < self->roots.count; i++)
        total_root(self, self->roots.items[i].number, class_of_frame, classes);
    *count = self->totals.count;
    return self->totals.items;
}

double xp_calltree_joint_period(xp_calltree *tree, const uint32_t *first_nodes, size_t count) {
    const uint32_t *next_of_class = ((xp_whole_tree *)tree)->next_of_class;
    xp_map members = {0};
    for (size_t i = 0; i < count; i++)
        for (uint32_t node = first_nodes[i]; node; node = next_of_class[node])
            xp_map_ensure(&members, node);
    double period = 0;
    for (size_t i = 0; i < members.count; i++) {
        const xp_call_node *node = &tree->nodes[members.items[i].key];
        uint32_t above = node->parent;
        while (above && !xp_map_find(&members, above))
            above = tree->nodes[above].parent;
        period += above ? 0 : node->period;
    }
    xp_map_deinit(&members);
    return period;
}
