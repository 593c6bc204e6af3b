#include "base/index.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

uint64_t xp_hash_bytes(const void *bytes, size_t size) {
    return XXH3_64bits(bytes, size);
}

static void place(xp_index *index, xp_index_slot slot) {
    uint32_t position = slot.hash & index->mask;
    while (index->slots[position].id_plus_one)
        position = (position + 1) & index->mask;
    index->slots[position] = slot;
}

void xp_index_reserve(xp_index *index, size_t count) {
    if (count <= index->mask / 2)
        return;
    XP_AUTOFREE xp_index_slot *old = index->slots;
    size_t old_size = old ? (size_t)index->mask + 1 : 0;
    size_t size = 16;
    while (size / 2 <= count)
        size *= 2;
    index->slots = xp_alloc_table(size * sizeof *old);
    index->mask = size - 1;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].id_plus_one)
            place(index, old[i]);
}

void xp_index_insert(xp_index *index, uint64_t hash, uint32_t id) {
    if (index->count >= index->mask / 2)
        xp_index_reserve(index, index->count + 1ULL);
    index->count++;
    place(index, (xp_index_slot){(uint32_t)hash, id + 1});
}

void xp_index_remove(xp_index *index, uint64_t hash, uint32_t id) {
    uint32_t mask = index->mask, hole = hash & mask;
    while (index->slots[hole].id_plus_one != id + 1)
        hole = (hole + 1) & mask;
    // Later entries of the cluster move back, so that no probe stops short at the hole.
    for (uint32_t at = (hole + 1) & mask; index->slots[at].id_plus_one; at = (at + 1) & mask) {
        if (((at - index->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            index->slots[hole] = index->slots[at];
            hole = at;
        }
    }
    index->slots[hole] = (xp_index_slot){0};
    index->count--;
}

void xp_index_deinit(xp_index *index) {
    free(index->slots);
    *index = (xp_index){0};
}
