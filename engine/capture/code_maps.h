#pragma once
// The code that each process has mapped, as of the last record that was applied. Unlike a session's
// address spaces these keep no history: a sample holds on to the map of its moment instead, and a
// map that is held is copied before it changes. One thread applies and holds; any may look up.

#include <linux/perf_event.h>

#include "base/map.h"
#include "xperf/symbols.h"

typedef struct xp_code_range {
    uint64_t start, end;
    uint64_t bias; // address + bias is the offset in the object
    xp_dso *dso;
} xp_code_range;

typedef struct xp_code_map {
    xp_code_range *items; // sorted, and never overlapping
    size_t count, capacity;
    xp_dso *program;  // the first file that was mapped
    bool has_jitdump; // which then names its generated code, and has a copy of that
    unsigned holders;
} xp_code_map;

typedef struct xp_code_maps {
    xp_symbols *symbols;
    xp_map processes; // by pid
    struct {
        uint8_t *items;
        size_t count, capacity;
    } idle_sweeps; // by object: for how long no process has mapped it
} xp_code_maps;

void xp_code_maps_init(xp_code_maps *maps);
void xp_code_maps_deinit(xp_code_maps *maps);
// Where else to look for the binaries, from now on.
void xp_code_maps_use_held(xp_code_maps *maps, xp_held_files *held);
// Takes note of mappings, forks and execs, and ignores other records.
void xp_code_maps_apply(xp_code_maps *maps, const struct perf_event_header *record);
// Forgets the processes that have ended, and in time the binaries that only they mapped. No map may
// be held. Returns whether objects were freed.
bool xp_code_maps_sweep(xp_code_maps *maps);

// NULL for a process that is not known.
xp_code_map *xp_code_map_hold(xp_code_maps *maps, int32_t pid);
void xp_code_map_release(xp_code_map *map);
// NULL where there is no code. `map` may be NULL.
const xp_code_range *xp_code_map_find(const xp_code_map *map, uint64_t address);
bool xp_is_anonymous_code(const xp_code_map *map, uint64_t address);
