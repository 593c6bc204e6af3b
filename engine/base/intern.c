#include "base/intern.h"

#include <string.h>

#include "base/memory.h"

static bool find(const xp_interner *interner, const void *bytes, size_t size, uint64_t hash,
                 uint32_t *id) {
    for (xp_probe probe = xp_index_probe(&interner->index, hash); xp_probe_next(&probe, id);)
        if (interner->items[*id].size == size &&
            (!size || memcmp(interner->items[*id].bytes, bytes, size) == 0))
            return true;
    return false;
}

bool xp_interner_find(const xp_interner *interner, const void *bytes, size_t size, uint32_t *id) {
    return find(interner, bytes, size, xp_hash_bytes(bytes, size), id);
}

uint32_t xp_intern(xp_interner *interner, const void *bytes, size_t size) {
    uint64_t hash = xp_hash_bytes(bytes, size);
    uint32_t id;
    if (find(interner, bytes, size, hash, &id))
        return id;
    id = interner->count;
    xp_index_insert(&interner->index, hash, id);
    *XP_APPEND(*interner) = (xp_interned){xp_arena_copy(&interner->arena, bytes, size), size};
    return id;
}

const char *xp_intern_string(xp_interner *interner, const char *text) {
    uint32_t id = xp_intern(interner, text, strlen(text));
    return interner->items[id].bytes;
}

void xp_interner_deinit(xp_interner *interner) {
    free(interner->items);
    xp_index_deinit(&interner->index);
    xp_arena_deinit(&interner->arena);
    *interner = (xp_interner){0};
}
