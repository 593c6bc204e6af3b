#pragma once
// A map from 64-bit keys to numbers or pointers. A zeroed map is empty. Entries are dense: walk
// `items[0..count)`. Adding or removing moves them.

#include "base/index.h"
#include "base/memory.h"

typedef struct xp_map_entry {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
} xp_map_entry;

typedef struct xp_map {
    xp_map_entry *items;
    size_t count, capacity;
    xp_index index;
} xp_map;

static inline xp_map_entry *xp_map_find(const xp_map *map, uint64_t key) {
    uint32_t id;
    for (xp_probe probe = xp_index_probe(&map->index, xp_hash_mix(0, key));
         xp_probe_next(&probe, &id);)
        if (map->items[id].key == key)
            return &map->items[id];
    return NULL;
}

// Starts fetching what xp_map_find reads first, from a map that is not empty.
XP_PREFETCHING void xp_map_prefetch(const xp_map *map, uint64_t key) {
    __builtin_prefetch(&map->index.slots[xp_hash_mix(0, key) & map->index.mask]);
}

// The key's entry, added with a zero value if it is new.
xp_map_entry *xp_map_ensure(xp_map *map, uint64_t key) __attribute__((returns_nonnull));
// The last entry takes the removed one's place.
void xp_map_remove(xp_map *map, uint64_t key);
void xp_map_deinit(xp_map *map);
