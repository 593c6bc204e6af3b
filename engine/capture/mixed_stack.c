#include "capture/mixed_stack.h"

typedef struct mixing {
    xp_mixed_stack *mixed;
    const xp_unwinder *unwinder;
    xp_unwound native;
    const xp_interpreted_stack *interpreted;
    size_t natives_put, items_put;
} mixing;

static bool is_evaluator(const mixing *self, size_t index) {
    uint64_t linked = self->native.addresses[index] - self->interpreted->base;
    const xp_address_range *ranges = self->interpreted->description->evaluators;
    for (size_t i = 0; i < XP_MOST_EVALUATORS; i++)
        if (linked >= ranges[i].start && linked < ranges[i].end)
            return true;
    return false;
}

// These two give the index after the native frame that they look for, or 0.

static size_t after_evaluator(const mixing *self, size_t from) {
    for (size_t i = from; i < self->native.count; i++)
        if (is_evaluator(self, i))
            return i + 1;
    return 0;
}

static size_t after_anchor(const mixing *self, uint64_t address) {
    // Several runs of frames may have the one native frame.
    for (size_t i = self->natives_put - (self->natives_put > 0); i < self->native.count; i++)
        if (xp_unwound_frame_holds(self->unwinder, i, address))
            return i + 1;
    return 0;
}

static void put_up_to(mixing *self, size_t natives, size_t items) {
    for (; self->natives_put < natives; self->natives_put++)
        *XP_APPEND(*self->mixed) = self->native.addresses[self->natives_put];
    for (; self->items_put < items; self->items_put++)
        if (self->interpreted->items[self->items_put].kind == XP_WALK_FRAME)
            *XP_APPEND(*self->mixed) = self->interpreted->items[self->items_put].address;
}

// Puts the frames before the mark at `index`. They are dropped unless the unwinder has come by the
// same frame, since a walk along frame pointers can be led astray by what earlier calls left.
static void put_owners(mixing *self, size_t index, const xp_code_map *code) {
    enum { FRAME_RECORD = 16 };
    uint64_t wanted = self->interpreted->items[index].address + FRAME_RECORD, end;
    size_t at = self->natives_put;
    while ((end = xp_unwound_frame_end(self->unwinder, at)) && end < wanted)
        at++;
    bool is_named =
        index > self->items_put && self->interpreted->items[index - 1].kind == XP_WALK_FRAME;
    bool is_generated = end == wanted && xp_is_anonymous_code(code, self->native.addresses[at]);
    if (end == wanted && is_named && !(is_generated && code->has_jitdump)) {
        put_up_to(self, at + !is_generated, index);
        self->natives_put = at + 1;
    }
    self->items_put = index;
}

// An evaluator may have been entered but have no frame yet, or the other way round. That can only
// be so of the innermost, so where both stacks are whole they are paired from the outside.
static long spare_evaluators(const mixing *self) {
    long spare = 0;
    if (self->native.end != XP_STACK_WHOLE || self->interpreted->is_cut)
        return 0;
    for (size_t i = 0; i < self->native.count; i++)
        spare += is_evaluator(self, i);
    for (size_t i = 0; i < self->interpreted->count; i++)
        spare -= self->interpreted->items[i].kind == XP_WALK_EVALUATOR;
    return spare;
}

// Frames that say nothing of their place go with the outermost evaluator, or else after the last
// frames that did, or else outside all native ones.
static size_t place_of_rest(const mixing *self) {
    size_t place = self->natives_put;
    if (self->native.end != XP_STACK_WHOLE)
        return self->native.count;
    for (size_t next; (next = after_evaluator(self, place));)
        place = next;
    return place ? place : self->native.count;
}

xp_unwound xp_mix_stacks(xp_mixed_stack *mixed, const xp_unwinder *unwinder, xp_unwound native,
                         const xp_interpreted_stack *interpreted, const xp_code_map *code) {
    mixing self = {mixed, unwinder, native, interpreted, 0, 0};
    long spare = spare_evaluators(&self);
    mixed->count = 0;
    for (size_t i = 0; i < interpreted->count; i++) {
        xp_interpreted_item item = interpreted->items[i];
        if (item.kind == XP_WALK_OWNER)
            put_owners(&self, i, code);
        size_t natives = item.kind == XP_WALK_ANCHOR ? after_anchor(&self, item.address) : 0;
        bool by_evaluator = item.kind == XP_WALK_EVALUATOR || item.kind == XP_WALK_CALLEE;
        if (by_evaluator && spare < 0) {
            spare += item.kind == XP_WALK_EVALUATOR;
        } else if (by_evaluator) {
            natives = after_evaluator(&self, self.natives_put);
            for (; spare > 0; spare--)
                natives = after_evaluator(&self, natives);
        }
        // The chain has to start at the sampled address, even if that is in the evaluator.
        if (item.kind == XP_WALK_CALLEE && natives == 1)
            self.items_put = i;
        if (item.kind == XP_WALK_CALLEE && natives)
            natives--;
        if (natives)
            put_up_to(&self, natives, i);
    }
    size_t next_evaluator = after_evaluator(&self, self.natives_put);
    bool is_cut = interpreted->is_cut && (interpreted->count || next_evaluator);
    if (is_cut) {
        // The native frames beyond those that are missing would look like the callers of the last.
        put_up_to(&self, next_evaluator ? next_evaluator : 1, interpreted->count);
    } else {
        put_up_to(&self, place_of_rest(&self), interpreted->count);
        put_up_to(&self, native.count, 0);
    }
    return (xp_unwound){mixed->items, mixed->count, is_cut ? XP_STACK_BROKEN : native.end};
}
