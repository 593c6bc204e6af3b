#include "stacks/paths.h"

#include <string.h>

#include "base/memory.h"

typedef struct xp_placed_stack {
    uint32_t top, node; // where it last began, and where its callers then led
    bool skips_first;
} placed_stack;

typedef struct xp_path_step {
    uint32_t location, node;
} path_step;

xp_path_finder xp_path_finder_for(xp_calltree *tree, const xp_frame_map *map) {
    return (xp_path_finder){
        .tree = tree, .map = map, .locations = xp_session_location(map->session, 0)};
}

void xp_path_finder_deinit(xp_path_finder *self) {
    free(self->stacks);
    free(self->latest.items);
}

// A precise sample's address may be a little way from where its call chain starts. The sample's
// own location then stands in for that one, unless it is another frame.
static bool starts_at_leaf(const xp_path_finder *self, const xp_stack *stack, uint32_t leaf) {
    if (stack->lacks_leaf || !stack->count)
        return false;
    const uint32_t *frames = self->map->frame_of_location, first = stack->locations[0];
    return frames[first] == frames[leaf] ||
           (self->map->by_line &&
            self->locations[first].function == self->locations[leaf].function);
}

static inline uint32_t child_at(xp_path_finder *self, uint32_t node, uint32_t location) {
    return xp_calltree_child(self->tree, node, self->map->frame_of_location[location]);
}

static inline uint32_t innermost_at(const xp_path_finder *self, uint32_t location) {
    return self->map->inlines ? self->locations[location].innermost : location;
}

// Down through a location's own frame and the calls inlined there, as far as `call`.
static uint32_t down_to(xp_path_finder *self, uint32_t node, uint32_t location, uint32_t call) {
    if (call != location)
        node = down_to(self, node, location, self->locations[call].outer);
    return child_at(self, node, call);
}

// Stacks that follow one another mostly begin alike, and that part needs no lookups.
static uint32_t follow_callers(xp_path_finder *self, uint32_t top, const xp_stack *stack,
                               bool skips_first) {
    if (stack->cut && self->map->cut_frame)
        top = xp_calltree_child(self->tree, top, self->map->cut_frame);
    size_t count = stack->count - skips_first, shared = 0;
    size_t known = top == self->latest_top ? self->latest.count : 0;
    path_step *steps = self->latest.items =
        xp_reserve(self->latest.items, &self->latest.capacity, count + 1, sizeof *steps);
    const uint32_t *outermost = stack->locations + stack->count - 1;
    while (shared < count && shared < known && steps[shared].location == *(outermost - shared))
        shared++;
    uint32_t node = shared ? steps[shared - 1].node : top;
    for (size_t i = shared; i < count; i++) {
        uint32_t location = *(outermost - i);
        node = down_to(self, node, location, innermost_at(self, location));
        steps[i] = (path_step){location, node};
    }
    self->latest.count = count;
    self->latest_top = top;
    return node;
}

static uint32_t up_through(xp_path_finder *self, uint32_t node, uint32_t location) {
    for (uint32_t call = innermost_at(self, location); call != location;
         call = self->locations[call].outer)
        node = child_at(self, node, call);
    return child_at(self, node, location);
}

static uint32_t find_upwards(xp_path_finder *self, uint32_t top, uint32_t leaf,
                             const xp_stack *stack, bool skips_first) {
    uint32_t node = up_through(self, top, leaf);
    for (uint32_t i = skips_first; i < stack->count; i++)
        node = up_through(self, node, stack->locations[i]);
    bool is_cut = stack->cut && self->map->cut_frame;
    return is_cut ? xp_calltree_child(self->tree, node, self->map->cut_frame) : node;
}

static placed_stack *placed_stack_of(xp_path_finder *self, uint32_t id) {
    size_t known = self->stack_capacity;
    if (id >= known) {
        self->stacks =
            xp_reserve(self->stacks, &self->stack_capacity, id + 1ULL, sizeof *self->stacks);
        memset(self->stacks + known, 0, (self->stack_capacity - known) * sizeof *self->stacks);
    }
    return &self->stacks[id];
}

uint32_t xp_find_path(xp_path_finder *self, uint32_t top, uint32_t leaf, uint32_t stack_id) {
    const xp_stack *stack = xp_session_stack(self->map->session, stack_id);
    bool skips_first = starts_at_leaf(self, stack, leaf);
    if (self->map->leaf_first)
        return find_upwards(self, top, leaf, stack, skips_first);
    placed_stack *placed = placed_stack_of(self, stack_id);
    if (placed->top != top || placed->skips_first != skips_first)
        *placed = (placed_stack){top, follow_callers(self, top, stack, skips_first), skips_first};
    return down_to(self, placed->node, leaf, innermost_at(self, leaf));
}
