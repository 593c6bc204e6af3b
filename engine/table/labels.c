// The labels of a dictionary's values, kept in the engine so that sorting and printing a column
// never call Lua.
#include <string.h>

#include "base/arena.h"
#include "base/index.h"
#include "base/memory.h"
#include "table/cell.h"

typedef struct owned_labels {
    xp_labels labels;
    xp_arena texts;
} owned_labels;

xp_labels *xp_labels_new(uint32_t count) {
    owned_labels *self = xp_alloc(1, sizeof *self);
    self->labels = (xp_labels){xp_alloc_table((count + 1ULL) * sizeof(xp_label)), count};
    return &self->labels;
}

void xp_labels_free(xp_labels *labels) {
    xp_arena_deinit(&((owned_labels *)labels)->texts);
    free(labels->items);
    free(labels);
}

void xp_labels_set_text(xp_labels *labels, uint32_t id, xp_label_kind kind, const char *text,
                        size_t size) {
    const char *copy = xp_arena_copy(&((owned_labels *)labels)->texts, text, size);
    labels->items[id] = (xp_label){.kind = kind, .size = size, .text = copy};
}

void xp_labels_copy(xp_labels *labels, uint32_t id, const xp_labels *other, uint32_t other_id) {
    xp_label label = other->items[other_id];
    if (xp_label_is_text(label))
        xp_labels_set_text(labels, id, label.kind, label.text, label.size);
    else
        labels->items[id] = label;
}

static uint64_t hash_of(xp_label label) {
    return xp_label_is_text(label) ? xp_hash_bytes(label.text, label.size)
                                   : xp_hash_mix(0, label.bits);
}

static bool are_equal(xp_label a, xp_label b) {
    if (a.kind != b.kind || a.size != b.size)
        return false;
    return xp_label_is_text(a) ? memcmp(a.text, b.text, a.size) == 0 : a.bits == b.bits;
}

static uint32_t find_or_add(xp_index *index, const xp_labels *labels, uint32_t id, uint32_t hash) {
    uint32_t other;
    for (xp_probe probe = xp_index_probe(index, hash); xp_probe_next(&probe, &other);)
        if (are_equal(labels->items[other], labels->items[id]))
            return other;
    xp_index_insert(index, hash, id);
    return id;
}

uint32_t xp_labels_find_repeats(const xp_labels *labels, uint32_t *firsts) {
    enum { LOOK_AHEAD = 16 };
    XP_CLEANUP(xp_index_deinit) xp_index index = {0};
    xp_index_reserve(&index, labels->count);
    // The hashes wait in `firsts`, so that the index's slots can be fetched ahead of their use.
    for (uint32_t id = 1; id <= labels->count; id++)
        firsts[id] = hash_of(labels->items[id]);
    uint32_t repeats = 0;
    for (uint32_t id = 1; id <= labels->count; id++) {
        if (labels->count - id >= LOOK_AHEAD)
            __builtin_prefetch(&index.slots[firsts[id + LOOK_AHEAD] & index.mask]);
        firsts[id] = find_or_add(&index, labels, id, firsts[id]);
        repeats += firsts[id] != id;
    }
    return repeats;
}
