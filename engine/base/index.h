#pragma once
// A hash index over items that the caller stores and compares. A zeroed index is empty.
//
//     uint32_t id;
//     for (xp_probe probe = xp_index_probe(index, hash); xp_probe_next(&probe, &id);)
//         if (items[id] is the one) return id;
//     xp_index_insert(index, hash, new id);

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct xp_index_slot {
    uint32_t hash, id_plus_one;
} xp_index_slot;

typedef struct xp_index {
    xp_index_slot *slots;
    uint32_t mask, count;
} xp_index;

typedef struct xp_probe {
    const xp_index *index;
    uint32_t hash, position;
} xp_probe;

// Folds one more word into a hash.
static inline uint64_t xp_hash_mix(uint64_t hash, uint64_t word) {
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t xp_hash_bytes(const void *bytes, size_t size);

static inline xp_probe xp_index_probe(const xp_index *index, uint64_t hash) {
    return (xp_probe){index, (uint32_t)hash, (uint32_t)hash};
}

// Yields the next id stored under the probe's hash.
static inline bool xp_probe_next(xp_probe *probe, uint32_t *id) {
    if (!probe->index->slots)
        return false;
    for (;;) {
        xp_index_slot slot = probe->index->slots[probe->position++ & probe->index->mask];
        if (!slot.id_plus_one)
            return false;
        if (slot.hash == probe->hash) {
            *id = slot.id_plus_one - 1;
            return true;
        }
    }
}

// Makes room for this many ids in all.
void xp_index_reserve(xp_index *index, size_t count);
void xp_index_insert(xp_index *index, uint64_t hash, uint32_t id);
// The pair must be in the index.
void xp_index_remove(xp_index *index, uint64_t hash, uint32_t id);
void xp_index_deinit(xp_index *index);
