#include "capture/code_maps.h"

#include <errno.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "capture/records.h"
#include "perfdata/format.h"
#include "symbols/build_id.h"
#include "symbols/object.h"

// A build starts the same compiler again and again, so its rules are worth keeping for a while.
enum { SWEEPS_TO_KEEP_OBJECTS = 3 };

typedef struct process {
    xp_code_map *map;
    bool ended; // as of the last sweep; its last samples may still have been on their way
} process;

void xp_code_maps_init(xp_code_maps *maps) {
    xp_symbol_options options = {.live = true, .offline = true, .keep_mangled = true};
    *maps = (xp_code_maps){.symbols = xp_symbols_new(&options)};
}

static void free_process(process *ended) {
    xp_code_map_release(ended->map);
    free(ended);
}

void xp_code_maps_deinit(xp_code_maps *maps) {
    for (size_t i = 0; i < maps->processes.count; i++)
        free_process(maps->processes.items[i].pointer);
    xp_map_deinit(&maps->processes);
    xp_symbols_free(maps->symbols);
    free(maps->idle_sweeps.items);
}

void xp_code_maps_use_held(xp_code_maps *maps, xp_held_files *held) {
    maps->symbols->options.held = held;
}

xp_code_map *xp_code_map_hold(xp_code_maps *maps, int32_t pid) {
    const xp_map_entry *entry = xp_map_find(&maps->processes, pid);
    xp_code_map *map = entry ? ((process *)entry->pointer)->map : NULL;
    if (map)
        map->holders++;
    return map;
}

void xp_code_map_release(xp_code_map *map) {
    if (!map || --map->holders)
        return;
    free(map->items);
    free(map);
}

// The index of the first range that ends after the address.
static size_t first_ending_after(const xp_code_map *map, uint64_t address) {
    size_t low = 0, high = map->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (map->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const xp_code_range *xp_code_map_find(const xp_code_map *map, uint64_t address) {
    size_t index = map ? first_ending_after(map, address) : 0;
    bool found = map && index < map->count && map->items[index].start <= address;
    return found ? &map->items[index] : NULL;
}

bool xp_is_anonymous_code(const xp_code_map *map, uint64_t address) {
    const xp_code_range *range = xp_code_map_find(map, address);
    return range && range->dso->identity.kind == XP_DSO_ANONYMOUS;
}

static process *process_of(xp_code_maps *maps, int32_t pid) {
    xp_map_entry *entry = xp_map_ensure(&maps->processes, pid);
    if (!entry->pointer)
        entry->pointer = xp_alloc(1, sizeof(process));
    return entry->pointer;
}

// Takes over the hold on `map`, which may be NULL.
static void replace_map(process *owner, xp_code_map *map) {
    xp_code_map_release(owner->map);
    *owner = (process){.map = map};
}

static xp_code_map *map_to_change(process *owner) {
    const xp_code_map *shared = owner->map;
    if (shared && shared->holders == 1)
        return owner->map;
    xp_code_map *own = xp_alloc(1, sizeof *own);
    own->holders = 1;
    own->program = shared ? shared->program : NULL;
    own->has_jitdump = shared && shared->has_jitdump;
    for (size_t i = 0; shared && i < shared->count; i++)
        *XP_APPEND(*own) = shared->items[i];
    replace_map(owner, own);
    return own;
}

static bool is_alike(const xp_code_range *a, const xp_code_range *b) {
    return a->dso == b->dso && a->bias == b->bias;
}

// Alike neighbours are joined, so that a JIT's thousands of small mappings stay a few ranges.
static void lay_over(xp_code_map *map, xp_code_range range) {
    size_t first = first_ending_after(map, range.start - 1), after = first;
    while (after < map->count && map->items[after].start <= range.end)
        after++;
    xp_code_range parts[3], below = {0}, above = {0};
    if (first < after && map->items[first].start < range.start) {
        below = map->items[first];
        below.end = range.start;
    }
    if (first < after && map->items[after - 1].end > range.end) {
        above = map->items[after - 1];
        above.start = range.end;
    }
    size_t count = 0;
    if (is_alike(&below, &range))
        range.start = below.start;
    else if (below.dso)
        parts[count++] = below;
    if (is_alike(&above, &range))
        range.end = above.end;
    parts[count++] = range;
    if (above.dso && !is_alike(&above, &range))
        parts[count++] = above;

    map->items = xp_reserve(map->items, &map->capacity, map->count + count, sizeof range);
    memmove(map->items + first + count, map->items + after, (map->count - after) * sizeof range);
    memcpy(map->items + first, parts, count * sizeof range);
    map->count += count - (after - first);
}

static bool has_file(const char *path) {
    return path[0] == '/' && path[1] != '/' && strncmp(path, "/anon_hugepage", 14) != 0 &&
           strncmp(path, "/dev/zero", 9) != 0;
}

static xp_code_range range_of(xp_code_maps *maps, const struct perf_event_header *record) {
    const xp_mapping_body *body = (const void *)(record + 1);
    xp_dso_identity identity = {XP_DSO_FILE, body->path, body->path, .pid = body->pid};
    uint64_t offset = body->offset;
    char perf_map[32];
    if (strcmp(body->path, "[vdso]") == 0) {
        identity.kind = XP_DSO_VDSO;
        identity.inode = body->start <= UINT32_MAX ? XP_COMPATIBLE_VDSO : 0;
        offset = 0;
    } else if (!has_file(body->path)) {
        snprintf(perf_map, sizeof perf_map, "/tmp/perf-%d.map", body->pid);
        identity = (xp_dso_identity){XP_DSO_ANONYMOUS, perf_map, perf_map, .pid = body->pid};
        offset = body->start;
    } else if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        identity.build_id = xp_build_id_from(body->build_id.bytes, body->build_id.size);
    } else {
        identity.device = makedev(body->major, body->minor);
        identity.inode = body->inode;
        identity.version = xp_version_in(body->generation);
    }
    return (xp_code_range){body->start, body->start + body->size, offset - body->start,
                           xp_symbols_dso(maps->symbols, &identity)};
}

static void apply_mapping(xp_code_maps *maps, const struct perf_event_header *record) {
    const xp_mapping_body *body = (const void *)(record + 1);
    bool in_user = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    if (!in_user || !(body->protection & PROT_EXEC) || !body->start)
        return;
    process *owner = process_of(maps, body->pid);
    xp_code_range range = range_of(maps, record);
    const xp_code_range *old = xp_code_map_find(owner->map, range.start);
    // A program is never unloaded, so anonymous code in its place is its own, on other pages.
    bool is_moved_text =
        old && old->dso == owner->map->program && range.dso->identity.kind == XP_DSO_ANONYMOUS;
    if (is_moved_text || (old && is_alike(old, &range) && range.end <= old->end))
        return;
    xp_code_map *map = map_to_change(owner);
    if (!map->program && range.dso->identity.kind == XP_DSO_FILE)
        map->program = range.dso;
    map->has_jitdump |= fnmatch("*/jit-*.dump", body->path, 0) == 0;
    lay_over(map, range);
}

void xp_code_maps_apply(xp_code_maps *maps, const struct perf_event_header *record) {
    const xp_task_body *task = (const void *)(record + 1);
    if (record->type == PERF_RECORD_MMAP2) {
        apply_mapping(maps, record);
    } else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        replace_map(process_of(maps, (int32_t)task->pid), NULL);
    } else if (record->type == PERF_RECORD_FORK && task->pid != task->parent_pid) {
        xp_code_map *inherited = xp_code_map_hold(maps, (int32_t)task->parent_pid);
        replace_map(process_of(maps, (int32_t)task->pid), inherited);
    }
}

static void forget_ended_processes(xp_code_maps *maps) {
    for (size_t i = maps->processes.count; i-- > 0;) {
        xp_map_entry entry = maps->processes.items[i];
        process *known = entry.pointer;
        if (known->ended) {
            free_process(known);
            xp_map_remove(&maps->processes, entry.key);
        } else {
            known->ended = kill((pid_t)entry.key, 0) != 0 && errno == ESRCH;
        }
    }
}

bool xp_code_maps_sweep(xp_code_maps *maps) {
    forget_ended_processes(maps);
    xp_symbols_close_needless_files(maps->symbols);
    size_t count = xp_symbols_count(maps->symbols), kept = 0;
    while (maps->idle_sweeps.count < count)
        *XP_APPEND(maps->idle_sweeps) = 0;
    uint8_t *idle = maps->idle_sweeps.items;
    for (size_t i = 0; i < maps->processes.count; i++) {
        const xp_code_map *map = ((process *)maps->processes.items[i].pointer)->map;
        for (size_t j = 0; map && j < map->count; j++)
            idle[map->items[j].dso->id] = 0;
        if (map && map->program)
            idle[map->program->id] = 0;
    }
    XP_AUTOFREE bool *used = xp_alloc(count, sizeof *used);
    for (size_t id = 0; id < count; id++) {
        used[id] = idle[id] < SWEEPS_TO_KEEP_OBJECTS;
        if (used[id])
            idle[kept++] = idle[id] + 1;
    }
    maps->idle_sweeps.count = kept;
    if (kept < count)
        xp_symbols_keep(maps->symbols, used);
    return kept < count;
}
