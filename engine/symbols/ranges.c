// An interval tree whose nodes are addresses. A range belongs to the roundest address that it
// spans, its centre, so a lookup has one centre to try for each power of two.
//
// The ranges of one centre form a list, newest first. Each also stands for a run of older ones, of
// 2^n - 1 in all, and knows how far they reach. As they all meet at the centre, one of them covers
// any address within that reach, so a search takes a logarithmic number of steps.
#include "symbols/ranges.h"

#include <string.h>

static uint64_t centre_of(uint64_t address, unsigned level) {
    return (address >> level | 1) << level;
}

static void take_in_run(xp_range *range, const xp_range *run) {
    range->run.start = run->run.start < range->run.start ? run->run.start : range->run.start;
    range->run.end = run->run.end > range->run.end ? run->run.end : range->run.end;
    range->run.count += run->run.count;
    range->run.next = run->run.next;
}

static void link_range(xp_ranges *ranges, xp_range *range) {
    uint64_t start = range->symbol.start, end = range->symbol.end;
    unsigned level = 63 - __builtin_clzll(start ^ end);
    ranges->levels |= 1ULL << level;
    xp_map_entry *newest = xp_map_ensure(&ranges->by_centre, centre_of(start, level));
    const xp_range *older = range->older = newest->pointer;
    newest->pointer = range;
    range->run = (xp_range_run){start, end, 1, older};
    if (older && older->run.next && older->run.count == older->run.next->run.count) {
        take_in_run(range, older);
        take_in_run(range, older->run.next);
    }
}

xp_range *xp_ranges_add(xp_ranges *ranges, uint64_t start, uint64_t size, const char *name) {
    xp_range *range = xp_arena_alloc(&ranges->arena, sizeof *range);
    uint64_t end = start + size < start ? UINT64_MAX : start + size;
    range->symbol = (xp_symbol){start, end, xp_arena_copy(&ranges->arena, name, strlen(name))};
    range->order = ranges->count++;
    if (start < end)
        link_range(ranges, range);
    return range;
}

static const xp_range *latest_from(const xp_range *range, uint64_t address, uint64_t time) {
    while (range && range->since > time)
        range = range->run.next && range->run.next->since > time ? range->run.next : range->older;
    while (range && (address < range->symbol.start || address >= range->symbol.end))
        range = address < range->run.start || address >= range->run.end ? range->run.next
                                                                        : range->older;
    return range;
}

const xp_range *xp_ranges_find(const xp_ranges *ranges, uint64_t address, uint64_t time) {
    const xp_range *best = NULL;
    for (uint64_t levels = ranges->levels; levels; levels &= levels - 1) {
        const xp_map_entry *newest =
            xp_map_find(&ranges->by_centre, centre_of(address, __builtin_ctzll(levels)));
        const xp_range *range = newest ? latest_from(newest->pointer, address, time) : NULL;
        if (range && (!best || range->order > best->order))
            best = range;
    }
    return best;
}

void xp_ranges_deinit(xp_ranges *ranges) {
    xp_map_deinit(&ranges->by_centre);
    xp_arena_deinit(&ranges->arena);
}
