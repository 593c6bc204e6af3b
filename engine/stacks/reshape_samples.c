// Reshapes samples as they are delivered in time order, for `script`'s text, rows and hooks.
#include <linux/perf_event.h>
#include <string.h>

#include "base/memory.h"
#include "samples/session.h"
#include "stacks/reshape.h"

static bool is_shown_sample(const xp_sample *row) {
    return row->type == PERF_RECORD_SAMPLE && !row->hidden;
}

// A row's addresses are its `ip`, then those of its stack.
void xp_reshaper_scan_batch(xp_reshaper *self, const xp_batch *batch) {
    self->first_address.count = self->addresses.count = 0;
    for (xp_sample *row = batch->rows; row < batch->rows + batch->count; row++) {
        *XP_APPEND(self->first_address) = self->addresses.count;
        if (!is_shown_sample(row))
            continue;
        const uint64_t *addresses;
        const xp_stack *stack = xp_session_frames_of(self->session, row, &addresses);
        *XP_APPEND(self->addresses) = row->ip;
        for (uint32_t i = 0; i < stack->count; i++)
            *XP_APPEND(self->addresses) = addresses[i];
        row->stack = xp_reshaper_intern(self, stack);
        xp_reshaper_scan(self, row->location, row->stack);
    }
}

// The reshaped stack with its leaf in it, as readers of single samples expect. 0 if it is dropped.
static uint32_t whole_stack(xp_reshaper *self, const xp_sample *row) {
    uint64_t key = (uint64_t)row->stack << 32 | row->location;
    const xp_map_entry *known = xp_map_find(&self->whole_stacks, key);
    if (known)
        return known->number;
    uint32_t id = 0;
    xp_shaped shaped = xp_reshape(self, row->location, row->stack);
    if (shaped.leaf) {
        const xp_stack *callers = xp_session_stack(self->session, shaped.callers);
        xp_stack *whole = xp_reshaper_scratch(self, callers->count + 1, false, callers->cut);
        whole->locations[0] = shaped.leaf;
        memcpy(whole->locations + 1, callers->locations, callers->count * sizeof shaped.leaf);
        id = xp_reshaper_intern(self, whole);
    }
    xp_map_ensure(&self->whole_stacks, key)->number = id;
    return id;
}

static bool is_same_place(const xp_session *session, uint32_t one, uint32_t other) {
    const xp_location *a = xp_session_location(session, one);
    const xp_location *b = xp_session_location(session, other);
    return a->dso == b->dso && a->offset == b->offset;
}

// Reshaping only leaves places out, so the addresses of the rest move up in their order.
static void keep_addresses(const xp_session *session, const xp_sample *row, const xp_stack *shaped,
                           uint64_t *addresses) {
    const xp_stack *recorded = xp_session_stack(session, row->stack);
    uint32_t kept = 0;
    for (uint32_t i = 0; i <= recorded->count && kept < shaped->count; i++) {
        uint32_t location = i ? recorded->locations[i - 1] : row->location;
        if (is_same_place(session, location, shaped->locations[kept]))
            addresses[kept++] = addresses[i];
    }
    if (!kept) // all its frames are hidden
        addresses[0] = 0;
}

void xp_reshape_batch(xp_reshaper *self, xp_batch *batch) {
    xp_session *session = self->session;
    size_t *first_address = self->first_address.items;
    bool hides = false;
    for (uint32_t i = 0; i < batch->count; i++) {
        xp_sample *row = &batch->rows[i];
        if (!is_shown_sample(row))
            continue;
        uint32_t id = whole_stack(self, row);
        const xp_stack *shaped = xp_session_stack(session, id);
        if (!id || (session->sieve.by_place &&
                    !xp_sieve_has_place(&session->sieve, &session->catalog, *shaped->locations))) {
            row->hidden = XP_ELSEWHERE;
            hides = true;
            continue;
        }
        uint64_t *addresses = self->addresses.items + first_address[i];
        keep_addresses(session, row, shaped, addresses);
        row->ip = addresses[0];
        row->location = shaped->locations[0];
        row->stack = id;
    }
    self->rows = batch->rows;
    if (!hides || xp_session_marks_hidden(session))
        return;
    for (uint32_t i = 0, kept = 0; i < batch->count; i++)
        if (!batch->rows[i].hidden)
            first_address[kept++] = first_address[i];
    xp_session_drop_hidden(session, batch);
}

const xp_stack *xp_reshaped_frames_of(xp_reshaper *self, const xp_sample *sample,
                                      const uint64_t **addresses) {
    *addresses = self->addresses.items + self->first_address.items[sample - self->rows];
    return xp_session_stack(self->session, sample->stack);
}
