#include "export/export.h"

#include "base/memory.h"
#include "base/sort.h"
#include "hist/rows.h"

xp_export *xp_export_new(void) {
    xp_export *self = xp_alloc(1, sizeof *self);
    self->tree = xp_calltree_new();
    xp_calltree_root(self->tree, 0);
    return self;
}

void xp_export_free(xp_export *self) {
    xp_calltree_free(self->tree);
    xp_interner_deinit(&self->strings);
    xp_interner_deinit(&self->given_frames);
    free(self->rows.items);
    free(self->frames);
    free(self->nodes);
    free(self->track_starts);
    free(self->track_nodes.ids);
    free(self->track_nodes.number_plus_one);
    free(self->track_frames.ids);
    free(self->track_frames.number_plus_one);
    free(self);
}

enum { TOP = 1 }; // the tree's only root

uint32_t xp_export_frame_of(xp_export *self, const xp_export_frame *frame) {
    xp_export_frame kept = *frame;
    kept.name = xp_intern_string(&self->strings, frame->name);
    kept.object = xp_intern_string(&self->strings, frame->object);
    kept.file = xp_intern_string(&self->strings, frame->file);
    return xp_intern(&self->given_frames, &kept, sizeof kept) + 1;
}

uint32_t xp_export_call(xp_export *self, uint32_t caller, uint32_t frame) {
    return xp_calltree_child(self->tree, caller ? caller : TOP, frame);
}

void xp_export_add(xp_export *self, uint32_t track, uint32_t node, uint64_t weight) {
    *XP_APPEND(self->rows) = (xp_export_row){track, node, .weight = weight, .samples = 1};
}

// The node for a location's own frame and then the inlined calls there, down to `call`.
static uint32_t below_calls(xp_export *self, const xp_frame_map *map, const xp_location *locations,
                            uint32_t node, uint32_t location, uint32_t call) {
    if (call != location)
        node = below_calls(self, map, locations, node, location, locations[call].outer);
    return xp_calltree_child(self->tree, node, map->frame_of_location[call]);
}

static uint32_t below(xp_export *self, const xp_frame_map *map, const xp_location *locations,
                      uint32_t node, uint32_t location) {
    return below_calls(self, map, locations, node, location,
                       map->inlines ? locations[location].innermost : location);
}

// Where a stack ended when it was last added. Many rows have one stack, and most have one caller.
typedef struct placed_stack {
    uint32_t caller, node;
    uint32_t own_leaf; // its innermost location, if that stands for the sample's
} placed_stack;

static placed_stack place_stack(xp_export *self, const xp_frame_map *map, uint32_t caller,
                                const xp_stack *stack) {
    const xp_location *locations = xp_session_location(map->session, 0);
    uint32_t node = stack->cut ? xp_calltree_child(self->tree, caller, map->cut_frame) : caller;
    for (uint32_t i = stack->count; i-- > 0;)
        node = below(self, map, locations, node, stack->locations[i]);
    return (placed_stack){caller, node, !stack->lacks_leaf && stack->count ? *stack->locations : 0};
}

static uint32_t node_of(xp_export *self, const xp_frame_map *map, const placed_stack *stack,
                        uint32_t leaf) {
    const xp_location *locations = xp_session_location(map->session, 0);
    const uint32_t *frames = map->frame_of_location, own = stack->own_leaf;
    // Where frames are source lines, a precise sample can be on another line than its stack.
    if (own && (locations[own].function == locations[leaf].function || frames[own] == frames[leaf]))
        return stack->node;
    return below(self, map, locations, stack->node, leaf);
}

void xp_export_add_rows(xp_export *self, const xp_frame_map *map, const xp_export_source *source) {
    const xp_hist *raw = source->raw;
    uint64_t last_stack = 0;
    for (uint32_t row = 0; row < raw->count; row++)
        if (xp_hist_keys(raw, row)[source->stack_column] > last_stack)
            last_stack = xp_hist_keys(raw, row)[source->stack_column];
    XP_AUTOFREE placed_stack *stacks = xp_alloc(last_stack + 1, sizeof *stacks);
    self->rows.items = xp_reserve(self->rows.items, &self->rows.capacity,
                                  self->rows.count + raw->count, sizeof *self->rows.items);
    for (uint32_t row = 0; row < raw->count; row++) {
        uint32_t class = source->class_of_row[row];
        if (!class || !source->track_of_class[class])
            continue;
        const uint64_t *keys = xp_hist_keys(raw, row), id = keys[source->stack_column];
        uint32_t caller = source->caller_of_class[class] ? source->caller_of_class[class] : TOP;
        if (stacks[id].caller != caller)
            stacks[id] = place_stack(self, map, caller, xp_session_stack(map->session, id));
        *XP_APPEND(self->rows) =
            (xp_export_row){.track = source->track_of_class[class] - 1,
                            .node = node_of(self, map, &stacks[id], keys[source->leaf_column]),
                            .time = source->time_column ? keys[source->time_column] : 0,
                            .weight = xp_hist_cells(raw, row)[1].whole,
                            .samples = xp_hist_cells(raw, row)[0].whole};
    }
}

typedef struct used_frame {
    const xp_export_frame *frame;
    uint32_t given;
} used_frame;

static int compare_frames(const void *left, const void *right) {
    const xp_export_frame *a = ((const used_frame *)left)->frame;
    const xp_export_frame *b = ((const used_frame *)right)->frame;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->object, b->object);
    order = order ? order : strcmp(a->file, b->file);
    order = order ? order : XP_COMPARE(a->kind, b->kind);
    return order ? order : XP_COMPARE(a->line, b->line);
}

// Keeps the frames that are in use, by name, and gives the tree's nodes their new numbers.
static void order_frames(xp_export *self) {
    xp_call_node *nodes = self->tree->nodes;
    XP_AUTOFREE uint32_t *numbers = xp_alloc(self->given_frames.count + 1, sizeof *numbers);
    XP_AUTOFREE used_frame *used = xp_alloc(self->given_frames.count + 1, sizeof *used);
    for (uint32_t node = TOP + 1; node < self->tree->count; node++) {
        uint32_t given = nodes[node].frame;
        if (!numbers[given]++)
            used[self->frame_count++] =
                (used_frame){(const void *)self->given_frames.items[given - 1].bytes, given};
    }
    qsort(used, self->frame_count, sizeof *used, compare_frames);
    self->frames = xp_alloc(self->frame_count + 1ULL, sizeof *self->frames);
    for (uint32_t i = 0; i < self->frame_count; i++) {
        self->frames[i] = *used[i].frame;
        numbers[used[i].given] = i;
    }
    for (uint32_t node = TOP + 1; node < self->tree->count; node++)
        nodes[node].frame = numbers[nodes[node].frame];
}

// Links each node's children in the order of their frames, with no comparisons.
static void order_siblings(xp_export *self) {
    xp_call_node *nodes = self->tree->nodes;
    XP_AUTOFREE uint32_t *first_of_frame = xp_alloc(self->frame_count + 1ULL, sizeof(uint32_t));
    XP_AUTOFREE uint32_t *next_of_frame = xp_alloc(self->tree->count, sizeof(uint32_t));
    nodes[TOP].first_child = 0;
    for (uint32_t node = TOP + 1; node < self->tree->count; node++) {
        nodes[node].first_child = 0;
        next_of_frame[node] = first_of_frame[nodes[node].frame];
        first_of_frame[nodes[node].frame] = node;
    }
    for (uint32_t frame = self->frame_count; frame-- > 0;)
        for (uint32_t node = first_of_frame[frame]; node; node = next_of_frame[node]) {
            nodes[node].next_sibling = nodes[nodes[node].parent].first_child;
            nodes[nodes[node].parent].first_child = node;
        }
}

static void order_nodes(xp_export *self) {
    const xp_call_node *nodes = self->tree->nodes;
    XP_AUTOFREE uint32_t *numbers = xp_alloc(self->tree->count, sizeof *numbers);
    self->nodes = xp_alloc(self->tree->count, sizeof *self->nodes);
    self->node_count = 1;
    for (uint32_t node = nodes[TOP].first_child; node;) {
        uint32_t parent = numbers[nodes[node].parent], depth = self->nodes[parent].depth + 1;
        numbers[node] = self->node_count;
        self->nodes[self->node_count++] = (xp_export_node){parent, nodes[node].frame, depth};
        self->max_depth = depth > self->max_depth ? depth : self->max_depth;
        uint32_t next = nodes[node].first_child;
        for (; !next && node != TOP; node = nodes[node].parent)
            next = nodes[node].next_sibling;
        node = next;
    }
    for (size_t i = 0; i < self->rows.count; i++)
        self->rows.items[i].node = numbers[self->rows.items[i].node];
}

static uint64_t track_of_row(const void *row) {
    return ((const xp_export_row *)row)->track;
}

static uint64_t time_of_row(const void *row) {
    return ((const xp_export_row *)row)->time;
}

static uint64_t node_of_row(const void *row) {
    return ((const xp_export_row *)row)->node;
}

static bool is_same_row(const xp_export_row *a, const xp_export_row *b) {
    return a->node == b->node && a->time == b->time && a->track == b->track;
}

static void order_rows(xp_export *self) {
    xp_export_row *rows = self->rows.items;
    rows = xp_sorted_by(rows, self->rows.count, sizeof *rows, node_of_row);
    rows = xp_sorted_by(rows, self->rows.count, sizeof *rows, time_of_row);
    rows = xp_sorted_by(rows, self->rows.count, sizeof *rows, track_of_row);
    size_t count = 0;
    self->track_starts = xp_alloc(self->track_count + 1ULL, sizeof *self->track_starts);
    for (size_t i = 0; rows && i < self->rows.count; i++) {
        if (count && is_same_row(&rows[count - 1], &rows[i])) {
            rows[count - 1].weight += rows[i].weight;
            rows[count - 1].samples += rows[i].samples;
        } else {
            rows[count++] = rows[i];
            self->track_starts[rows[i].track + 1]++;
        }
    }
    self->rows.items = rows;
    self->rows.count = self->rows.capacity = count;
    for (uint32_t track = 0; track < self->track_count; track++)
        self->track_starts[track + 1] += self->track_starts[track];
}

void xp_export_finish(xp_export *self, uint32_t track_count) {
    self->track_count = track_count;
    order_frames(self);
    order_siblings(self);
    order_nodes(self);
    order_rows(self);
}
