// Names an export's frames, and puts them and its nodes in order.
#include "base/memory.h"
#include "export/export.h"

enum { FIRST_NODE = XP_EXPORT_TOP + 1 };

void xp_export_mark_frames(const xp_export *self, uint32_t *is_used) {
    for (uint32_t node = FIRST_NODE; node < self->tree->count; node++)
        is_used[self->tree->nodes[node].frame] = 1;
}

void xp_export_describe(xp_export *self, uint32_t frame, const xp_export_frame *description) {
    xp_export_frame kept = *description;
    kept.name = xp_intern_string(&self->strings, kept.name);
    kept.object = xp_intern_string(&self->strings, kept.object);
    kept.file = xp_intern_string(&self->strings, kept.file);
    kept.page_class = xp_intern_string(&self->strings, kept.page_class);
    self->description_of_frame = xp_reserve(self->description_of_frame, &self->frame_capacity,
                                            frame + 1ULL, sizeof *self->description_of_frame);
    size_t known = self->descriptions.count;
    uint32_t number = xp_intern(&self->descriptions, &kept, sizeof kept);
    self->description_of_frame[frame] = number;
    self->has_equal_frames |= number < known;
}

static int compare_texts(const char *a, const char *b) {
    return a == b ? 0 : strcmp(a, b);
}

static int compare_frames(const void *left, const void *right, void *descriptions) {
    const xp_interned *all = descriptions;
    const xp_export_frame *a = (const void *)all[*(const uint32_t *)left].bytes;
    const xp_export_frame *b = (const void *)all[*(const uint32_t *)right].bytes;
    int order = compare_texts(a->name, b->name);
    order = order ? order : compare_texts(a->object, b->object);
    order = order ? order : compare_texts(a->file, b->file);
    order = order ? order : XP_COMPARE(a->kind, b->kind);
    order = order ? order : XP_COMPARE(a->line, b->line);
    return order ? order : compare_texts(a->page_class, b->page_class);
}

// Sorts the descriptions by name, and gives the tree's nodes their places in that order as frames.
static void order_frames(xp_export *self) {
    uint32_t count = self->frame_count = self->descriptions.count;
    XP_AUTOFREE uint32_t *order = xp_alloc(count + 1ULL, sizeof *order);
    XP_AUTOFREE uint32_t *places = xp_alloc(count + 1ULL, sizeof *places);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_frames, self->descriptions.items);
    self->frames = xp_alloc(count + 1ULL, sizeof *self->frames);
    for (uint32_t i = 0; i < count; i++) {
        memcpy(&self->frames[i], self->descriptions.items[order[i]].bytes, sizeof *self->frames);
        places[order[i]] = i;
    }
    xp_call_node *nodes = self->tree->nodes;
    for (uint32_t node = FIRST_NODE; node < self->tree->count; node++)
        nodes[node].frame = places[self->description_of_frame[nodes[node].frame]];
}

// Links each node's children in the order of their frames, with no comparisons.
static void order_siblings(xp_export *self) {
    xp_call_node *nodes = self->tree->nodes;
    XP_AUTOFREE uint32_t *first_of_frame = xp_alloc(self->frame_count + 1ULL, sizeof(uint32_t));
    XP_AUTOFREE uint32_t *next_of_frame = xp_alloc(self->tree->count, sizeof(uint32_t));
    nodes[XP_EXPORT_TOP].first_child = 0;
    for (uint32_t node = FIRST_NODE; node < self->tree->count; node++) {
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

// Builds the tree again, in which siblings that have become one frame are one node.
static void merge_equal_siblings(xp_export *self, uint32_t *merged_into) {
    xp_call_node *nodes = self->tree->nodes;
    xp_calltree *merged = xp_calltree_new();
    merged_into[XP_EXPORT_TOP] = xp_calltree_root(merged, 0);
    for (uint32_t node = FIRST_NODE; node < self->tree->count; node++)
        merged_into[node] =
            xp_calltree_child(merged, merged_into[nodes[node].parent], nodes[node].frame);
    xp_calltree_free(self->tree);
    self->tree = merged;
}

static bool has_equal_siblings(const xp_calltree *tree) {
    for (uint32_t node = FIRST_NODE; node < tree->count; node++) {
        uint32_t next = tree->nodes[node].next_sibling;
        if (next && tree->nodes[next].frame == tree->nodes[node].frame)
            return true;
    }
    return false;
}

// Numbers the nodes from the top down, and returns the new number of each of the tree's.
static uint32_t *order_nodes(xp_export *self) {
    const xp_call_node *nodes = self->tree->nodes;
    uint32_t *numbers = xp_alloc(self->tree->count, sizeof *numbers);
    self->nodes = xp_alloc(self->tree->count, sizeof *self->nodes);
    self->node_count = 1;
    for (uint32_t node = nodes[XP_EXPORT_TOP].first_child; node;) {
        uint32_t parent = numbers[nodes[node].parent], depth = self->nodes[parent].depth + 1;
        numbers[node] = self->node_count;
        self->nodes[self->node_count++] = (xp_export_node){parent, nodes[node].frame, depth};
        self->max_depth = depth > self->max_depth ? depth : self->max_depth;
        uint32_t next = nodes[node].first_child;
        for (; !next && node != XP_EXPORT_TOP; node = nodes[node].parent)
            next = nodes[node].next_sibling;
        node = next;
    }
    return numbers;
}

static void order_tree(xp_export *self) {
    uint32_t count = self->tree->count;
    order_siblings(self);
    if (!self->has_equal_frames || !has_equal_siblings(self->tree)) {
        self->final_nodes = order_nodes(self);
        return;
    }
    self->final_nodes = xp_alloc(count, sizeof *self->final_nodes);
    merge_equal_siblings(self, self->final_nodes);
    order_siblings(self);
    XP_AUTOFREE uint32_t *numbers = order_nodes(self);
    for (uint32_t node = XP_EXPORT_TOP; node < count; node++)
        self->final_nodes[node] = numbers[self->final_nodes[node]];
}

static void order_tracks(xp_export *self, const uint32_t *tracks, uint32_t count) {
    xp_track *ordered = xp_alloc(count + 1ULL, sizeof *ordered);
    for (uint32_t i = 0; i < count; i++) {
        xp_track *track = xp_export_track(self, tracks[i]);
        ordered[i] = *track;
        *track = (xp_track){.bytes.fd = -1};
    }
    for (size_t i = 0; i < self->tracks.count; i++)
        xp_output_deinit(&self->tracks.items[i].bytes);
    free(self->tracks.items);
    self->tracks.items = ordered;
    self->tracks.count = self->tracks.capacity = count;
}

void xp_export_finish(xp_export *self, const uint32_t *tracks, uint32_t track_count) {
    order_tracks(self, tracks, track_count);
    order_frames(self);
    order_tree(self);
    xp_calltree_free(self->tree);
    self->tree = NULL;
    self->row_of_node = xp_alloc(self->node_count, sizeof *self->row_of_node);
    self->path = xp_alloc(self->max_depth + 1ULL, sizeof *self->path);
}

const xp_export_frame *xp_export_frames(const xp_export *self, uint32_t *count) {
    *count = self->frame_count;
    return self->frames;
}

uint32_t xp_export_path(xp_export *self, uint32_t node, const uint32_t **frames) {
    for (const xp_export_node *at = &self->nodes[node]; at->depth; at = &self->nodes[at->parent])
        self->path[at->depth - 1] = at->frame;
    *frames = self->path;
    return self->nodes[node].depth;
}

uint32_t xp_export_final_node(const xp_export *self, uint32_t node) {
    return self->final_nodes[node];
}
