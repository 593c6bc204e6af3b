// Applies the verdicts on frames to stacks. The callers in a stack are walked once, however many
// leaves it is seen with.
#include "stacks/reshape.h"

#include <string.h>

#include "base/memory.h"
#include "hist/rows.h"
#include "samples/session.h"
#include "stacks/frames.h"
#include "xperf/collector.h"

xp_reshaper *xp_reshaper_new(xp_session *session, const xp_reshape_options *options) {
    xp_reshaper *self = xp_alloc(1, sizeof *self);
    self->session = self->verdicts.session = session;
    self->verdicts.options = *options;
    return self;
}

void xp_reshaper_free(xp_reshaper *self) {
    xp_verdicts_deinit(&self->verdicts);
    xp_map_deinit(&self->whole_stacks);
    free(self->stacks);
    free(self->kept.items);
    free(self->scratch);
    free(self->first_address.items);
    free(self->addresses.items);
    free(self);
}

uint32_t xp_reshaper_undecided(const xp_reshaper *self) {
    const xp_verdicts *verdicts = &self->verdicts;
    return verdicts->decided < verdicts->all.count ? verdicts->all.items[verdicts->decided].example
                                                   : 0;
}

void xp_reshaper_decide(xp_reshaper *self, uint32_t actions, const char *name) {
    xp_verdicts_decide(&self->verdicts, actions, name);
    if (!xp_reshaper_undecided(self))
        xp_verdicts_settle(&self->verdicts);
}

void xp_reshaper_scan(xp_reshaper *self, uint32_t leaf, uint32_t stack_id) {
    xp_verdicts_scan(&self->verdicts, leaf);
    size_t known = self->stack_capacity;
    if (stack_id >= known) {
        self->stacks =
            xp_reserve(self->stacks, &self->stack_capacity, stack_id + 1ULL, sizeof *self->stacks);
        memset(self->stacks + known, 0, (self->stack_capacity - known) * sizeof *self->stacks);
    }
    if (self->stacks[stack_id].scanned)
        return;
    self->stacks[stack_id].scanned = true;
    const xp_stack *stack = xp_session_stack(self->session, stack_id);
    for (uint32_t i = 0; i < stack->count; i++)
        xp_verdicts_scan(&self->verdicts, stack->locations[i]);
}

xp_stack *xp_reshaper_scratch(xp_reshaper *self, uint32_t count, bool lacks_leaf, bool cut) {
    size_t size = sizeof(xp_stack) + count * sizeof(uint32_t);
    self->scratch = xp_reserve(self->scratch, &self->scratch_capacity, size, 1);
    *self->scratch = (xp_stack){.count = count, .lacks_leaf = lacks_leaf, .cut = cut};
    return self->scratch;
}

uint32_t xp_reshaper_intern(xp_reshaper *self, const xp_stack *stack) {
    return xp_catalog_stack(&self->session->catalog, xp_stack_key(stack), stack);
}

// A walk from a stack's root towards its leaf, which gathers the frames to keep in `kept`.
typedef struct walk {
    uint32_t actions;
    bool pruned;
    const xp_verdict *first, *last; // of the frames kept
    size_t last_place;
    uint64_t last_bit;
} walk;

static walk start_walk(xp_reshaper *self) {
    self->kept.count = 0;
    return (walk){0};
}

// Of a run of frames the innermost stays, since it has the line that was running. An inlined call
// never displaces a function of its own, though.
static void keep_frame(xp_reshaper *self, walk *at, const xp_verdict *verdict, uint64_t bit) {
    if (verdict->run && at->last && at->last->run == verdict->run) {
        if (verdict->inlined && !at->last->inlined)
            return;
        self->kept.items[at->last_place].mask &= ~at->last_bit;
    }
    at->first = at->first ? at->first : verdict;
    at->last = verdict;
    at->last_place = self->kept.count - 1;
    at->last_bit = bit;
    self->kept.items[at->last_place].mask |= bit;
}

// Frames that are hidden or pruned away still count for focusing and ignoring.
static void walk_location(xp_reshaper *self, walk *at, uint32_t location) {
    *XP_APPEND(self->kept) = (xp_kept_frames){.location = location};
    for (uint32_t i = 0; i < self->verdicts.places[location].depth; i++) {
        const xp_verdict *verdict = xp_verdict_at(&self->verdicts, location, i);
        at->actions |= verdict->actions;
        if (!at->pruned && !(verdict->actions & XP_SHAPE_HIDE))
            keep_frame(self, at, verdict, 1ULL << i);
        at->pruned |= (verdict->actions & XP_SHAPE_PRUNE) != 0;
    }
}

static walk walk_callers(xp_reshaper *self, const xp_stack *stack, bool skips_first) {
    walk at = start_walk(self);
    for (uint32_t i = stack->count; i-- > (skips_first ? 1U : 0U);)
        walk_location(self, &at, stack->locations[i]);
    return at;
}

// What the last walk kept, as a stack in the scratch.
static xp_stack *kept_stack(xp_reshaper *self, bool cut) {
    xp_stack *stack = xp_reshaper_scratch(self, self->kept.count, true, cut);
    stack->count = 0;
    for (size_t i = self->kept.count; i-- > 0;) {
        xp_kept_frames kept = self->kept.items[i];
        if (kept.mask)
            stack->locations[stack->count++] =
                xp_verdicts_outcome(&self->verdicts, kept.location, kept.mask);
    }
    return stack;
}

// Takes the innermost location of a stack in the scratch as the leaf.
static xp_shaped split_leaf(xp_reshaper *self, xp_stack *stack) {
    if (!stack->count)
        return (xp_shaped){xp_verdicts_nowhere(&self->verdicts), xp_reshaper_intern(self, stack)};
    uint32_t leaf = stack->locations[0];
    memmove(stack->locations, stack->locations + 1, --stack->count * sizeof leaf);
    return (xp_shaped){leaf, xp_reshaper_intern(self, stack)};
}

static xp_shaped_callers *shaped_callers(xp_reshaper *self, uint32_t stack_id, bool skips_first) {
    xp_shaped_callers *callers = &self->stacks[stack_id];
    if (callers->done && callers->skips_first == skips_first)
        return callers;
    const xp_stack *stack = xp_session_stack(self->session, stack_id);
    walk at = walk_callers(self, stack, skips_first);
    bool ignored = at.actions & XP_SHAPE_IGNORE;
    *callers = (xp_shaped_callers){
        .scanned = true,
        .done = true,
        .skips_first = skips_first,
        .pruned = at.pruned,
        .actions = at.actions,
        .last_run = at.last ? at.last->run : 0,
        .stack = ignored ? 0 : xp_reshaper_intern(self, kept_stack(self, stack->cut)),
    };
    return callers;
}

static xp_shaped without_leaf(xp_reshaper *self, xp_shaped_callers *callers) {
    if (!callers->leafless.leaf) {
        const xp_stack *stack = xp_session_stack(self->session, callers->stack);
        xp_stack *copy = xp_reshaper_scratch(self, stack->count, true, stack->cut);
        callers->leafless = split_leaf(self, memcpy(copy, stack, xp_stack_size(stack)));
    }
    return callers->leafless;
}

xp_shaped xp_reshape(xp_reshaper *self, uint32_t leaf, uint32_t stack_id) {
    const xp_stack *stack = xp_session_stack(self->session, stack_id);
    bool holds_leaf = xp_stack_holds_leaf(self->session, stack, leaf);
    xp_shaped_callers *callers = shaped_callers(self, stack_id, holds_leaf);
    walk own = start_walk(self);
    walk_location(self, &own, leaf);

    uint32_t actions = callers->actions | own.actions;
    bool unfocused = self->verdicts.options.needs_focus && !(actions & XP_SHAPE_FOCUS);
    if (unfocused || actions & XP_SHAPE_IGNORE)
        return (xp_shaped){0};
    if (callers->pruned || !own.first)
        return without_leaf(self, callers);
    if (!own.first->run || own.first->run != callers->last_run) {
        uint64_t mask = self->kept.items[0].mask;
        return (xp_shaped){xp_verdicts_outcome(&self->verdicts, leaf, mask), callers->stack};
    }
    // The leaf continues a run of its callers', so they cannot be taken as they are.
    walk whole = walk_callers(self, stack, holds_leaf);
    walk_location(self, &whole, leaf);
    return split_leaf(self, kept_stack(self, stack->cut));
}

void xp_reshaper_scan_rows(xp_reshaper *self, const xp_hist *rows, uint32_t leaf_key,
                           uint32_t stack_key) {
    xp_session_symbolise(self->session, XP_NAMES_AND_INLINES);
    for (uint32_t row = 0; row < rows->count; row++) {
        const uint64_t *keys = xp_hist_keys(rows, row);
        if (!(keys[0] & XP_UNWANTED))
            xp_reshaper_scan(self, keys[leaf_key], keys[stack_key]);
    }
}

void xp_reshape_rows(xp_reshaper *self, const xp_hist *rows, uint32_t leaf_key, uint32_t stack_key,
                     xp_hist *result, uint32_t *moved) {
    uint64_t keys[XP_MAX_COLUMNS];
    for (uint32_t row = 0; row < rows->count; row++) {
        memcpy(keys, xp_hist_keys(rows, row), rows->key_count * sizeof *keys);
        xp_shaped shaped = {0};
        if (!(keys[0] & XP_UNWANTED))
            shaped = xp_reshape(self, keys[leaf_key], keys[stack_key]);
        keys[leaf_key] = shaped.leaf;
        keys[stack_key] = shaped.callers;
        if (!shaped.leaf) {
            keys[0] |= XP_UNWANTED;
            memset(keys + 1, 0, (rows->key_count - 1) * sizeof *keys);
        }
        moved[row] = xp_hist_absorb(result, keys, rows, row);
    }
}
