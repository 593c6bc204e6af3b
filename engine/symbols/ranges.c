// Each level cuts addresses into buckets 16 times wider than the level below. A range goes to the
// lowest level whose buckets are as wide as it is, so it is in two buckets at most.
#include "symbols/ranges.h"

#include <string.h>

#include "base/memory.h"

typedef struct bucket {
    const xp_range **items; // oldest first
    size_t count, capacity;
} bucket;

static unsigned shift_of(unsigned level) {
    return 8 + 4 * level;
}

xp_range *xp_ranges_add(xp_ranges *ranges, uint64_t start, uint64_t size, const char *name) {
    xp_range *range = xp_arena_alloc(&ranges->arena, sizeof *range);
    uint64_t end = start + size < start ? UINT64_MAX : start + size;
    range->symbol = (xp_symbol){start, end, xp_arena_copy(&ranges->arena, name, strlen(name))};
    range->order = ranges->count++;
    unsigned level = 0;
    while (level + 1 < XP_RANGE_LEVELS && size >> shift_of(level))
        level++;
    for (uint64_t key = start >> shift_of(level); key <= end >> shift_of(level); key++) {
        xp_map_entry *entry = xp_map_ensure(&ranges->buckets[level], key);
        if (!entry->pointer)
            entry->pointer = xp_arena_alloc(&ranges->arena, sizeof(bucket));
        bucket *list = entry->pointer;
        *XP_APPEND(*list) = range;
    }
    return range;
}

static const xp_range *latest_in(const bucket *list, uint64_t address, uint64_t time) {
    size_t valid = 0;
    for (size_t end = list->count; valid < end;) {
        size_t middle = (valid + end) / 2;
        if (list->items[middle]->since <= time)
            valid = middle + 1;
        else
            end = middle;
    }
    while (valid--)
        if (list->items[valid]->symbol.start <= address && address < list->items[valid]->symbol.end)
            return list->items[valid];
    return NULL;
}

const xp_range *xp_ranges_find(const xp_ranges *ranges, uint64_t address, uint64_t time) {
    const xp_range *best = NULL;
    for (unsigned level = 0; level < XP_RANGE_LEVELS; level++) {
        const xp_map_entry *entry =
            xp_map_find(&ranges->buckets[level], address >> shift_of(level));
        const xp_range *range = entry ? latest_in(entry->pointer, address, time) : NULL;
        if (range && (!best || range->order > best->order))
            best = range;
    }
    return best;
}

void xp_ranges_deinit(xp_ranges *ranges) {
    for (xp_map *map = ranges->buckets; map < ranges->buckets + XP_RANGE_LEVELS; map++) {
        for (size_t i = 0; i < map->count; i++)
            free(((bucket *)map->items[i].pointer)->items);
        xp_map_deinit(map);
    }
    xp_arena_deinit(&ranges->arena);
}
