#include "base/map.h"

xp_map_entry *xp_map_ensure(xp_map *map, uint64_t key) {
    xp_map_entry *entry = xp_map_find(map, key);
    if (!entry) {
        xp_index_insert(&map->index, xp_hash_mix(0, key), map->count);
        entry = XP_APPEND(*map);
        *entry = (xp_map_entry){.key = key};
    }
    return entry;
}

void xp_map_remove(xp_map *map, uint64_t key) {
    xp_map_entry *entry = xp_map_find(map, key);
    if (!entry)
        return;
    uint32_t id = entry - map->items, last = --map->count;
    xp_index_remove(&map->index, xp_hash_mix(0, key), id);
    if (id == last)
        return;
    *entry = map->items[last];
    xp_index_remove(&map->index, xp_hash_mix(0, entry->key), last);
    xp_index_insert(&map->index, xp_hash_mix(0, entry->key), id);
}

void xp_map_deinit(xp_map *map) {
    free(map->items);
    xp_index_deinit(&map->index);
    *map = (xp_map){0};
}
