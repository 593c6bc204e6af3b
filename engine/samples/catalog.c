#include "samples/catalog.h"

#include <malloc.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"
#include "base/parallel.h"

enum { MAX_INLINE_DEPTH = 64, MANY_LOCATIONS = 1 << 16 };

void xp_catalog_init(xp_catalog *catalog) {
    // Id 0 stands for none.
    *catalog = (xp_catalog){.done_until = {1, 1, 1}};
    *XP_APPEND(catalog->locations) = (xp_location){0};
    *XP_APPEND(catalog->functions) = (xp_function){0};
    *XP_APPEND(catalog->stacks) = NULL;
    catalog->adding_location = XP_BRIEF_LOCK;
    catalog->adding_stack = XP_BRIEF_LOCK;
}

void xp_catalog_deinit(xp_catalog *catalog) {
    free(catalog->sought);
    free(catalog->locations.items);
    free(catalog->functions.items);
    free(catalog->stacks.items);
    xp_shared_ids_deinit(&catalog->location_ids);
    xp_shared_ids_deinit(&catalog->stack_ids);
    xp_map_deinit(&catalog->function_by_identity);
    xp_map_deinit(&catalog->functions_by_symbol);
    xp_arena_deinit(&catalog->function_slots);
    xp_arena_deinit(&catalog->stack_bytes);
}

void xp_catalog_tidy(xp_catalog *catalog) {
    xp_shared_ids_tidy(&catalog->location_ids);
    xp_shared_ids_tidy(&catalog->stack_ids);
}

// A search of the symbols for each sample pays only where few samples share a location.
static bool is_passed_over(const xp_catalog *catalog, xp_dso *dso, uint64_t offset) {
    if (!__atomic_load_n(&catalog->is_crowded, __ATOMIC_RELAXED) ||
        dso->identity.kind != XP_DSO_FILE)
        return false;
    const xp_symbol *symbol = xp_dso_find_symbol(dso, offset);
    return symbol && !xp_symbol_may_be_named(dso, symbol, catalog->sought);
}

void xp_catalog_drop_index(xp_catalog *catalog) {
    xp_shared_ids_deinit(&catalog->location_ids);
    catalog->lacks_index = true;
}

static void restore_index(xp_catalog *catalog) {
    catalog->lacks_index = false;
    for (uint32_t id = 1; id < catalog->locations.count; id++) {
        const xp_location *location = &catalog->locations.items[id];
        xp_id_key key = {location->offset, location->dso->id};
        // Inlined and reshaped calls repeat the key of the location that they were made from.
        if (!xp_shared_ids_find(&catalog->location_ids, key))
            xp_shared_ids_add(&catalog->location_ids, key, id);
    }
}

uint32_t xp_catalog_add_location(xp_catalog *catalog, xp_dso *dso, uint64_t offset) {
    bool merges = is_passed_over(catalog, dso, offset);
    xp_id_key key = {merges ? UINT64_MAX : offset, dso->id};
    uint32_t id = merges ? xp_shared_ids_find(&catalog->location_ids, key) : 0;
    if (id)
        return id;
    pthread_mutex_lock(&catalog->adding_location);
    if (catalog->lacks_index)
        restore_index(catalog);
    id = xp_shared_ids_find(&catalog->location_ids, key);
    if (!id) {
        id = catalog->locations.count;
        *XP_APPEND(catalog->locations) = (xp_location){.dso = dso, .offset = offset};
        xp_shared_ids_add(&catalog->location_ids, key, id);
        if (id == MANY_LOCATIONS && catalog->sought)
            __atomic_store_n(&catalog->is_crowded, true, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&catalog->adding_location);
    return id;
}

xp_id_key xp_stack_key(const xp_stack *stack) {
    XXH128_hash_t hash = XXH3_128bits(stack, xp_stack_size(stack));
    return (xp_id_key){hash.low64, (uint32_t)hash.high64};
}

uint32_t xp_catalog_stack(xp_catalog *catalog, xp_id_key key, const xp_stack *stack) {
    size_t size = xp_stack_size(stack);
    uint32_t id = xp_shared_ids_find(&catalog->stack_ids, key);
    if (id)
        return id;
    pthread_mutex_lock(&catalog->adding_stack);
    id = xp_shared_ids_find(&catalog->stack_ids, key);
    if (!id) {
        id = catalog->stacks.count;
        *XP_APPEND(catalog->stacks) =
            memcpy(xp_arena_alloc(&catalog->stack_bytes, size), stack, size);
        xp_shared_ids_add(&catalog->stack_ids, key, id);
    }
    pthread_mutex_unlock(&catalog->adding_stack);
    return id;
}

void xp_catalog_reindex(xp_catalog *catalog) {
    size_t count = catalog->locations.count;
    xp_shared_ids_deinit(&catalog->location_ids);
    catalog->locations.count = 1;
    for (size_t id = 1; id < count; id++) {
        xp_location location = catalog->locations.items[id];
        xp_catalog_add_location(catalog, location.dso, location.offset);
    }
}

// Symbols lie side by side in their objects' tables, so neighbours share an entry of the map. For a
// million of them that takes a third of the memory and of the time of an entry for each.
static uint32_t *function_slot(xp_catalog *catalog, const xp_symbol *symbol) {
    enum { SLOT_BYTES = 16, SLOTS = 32 };
    _Static_assert(sizeof *symbol >= SLOT_BYTES, "two symbols would share a slot");
    uintptr_t place = (uintptr_t)symbol / SLOT_BYTES;
    xp_map_entry *entry = xp_map_ensure(&catalog->functions_by_symbol, place / SLOTS);
    if (!entry->pointer)
        entry->pointer = xp_arena_alloc(&catalog->function_slots, SLOTS * sizeof(uint32_t));
    return (uint32_t *)entry->pointer + place % SLOTS;
}

static uint32_t add_function(xp_catalog *catalog, xp_function function) {
    *XP_APPEND(catalog->functions) = function;
    return catalog->functions.count - 1;
}

uint32_t xp_catalog_function(xp_catalog *catalog, xp_function function) {
    if (function.symbol) {
        uint32_t *slot = function_slot(catalog, function.symbol);
        if (!*slot)
            *slot = add_function(catalog, function);
        return *slot;
    }
    uintptr_t identity =
        function.inlined_name ? (uintptr_t)function.inlined_name : (uintptr_t)function.dso;
    xp_map_entry *entry = xp_map_ensure(&catalog->function_by_identity, identity);
    if (!entry->number)
        entry->number = add_function(catalog, function);
    return entry->number;
}

static xp_function find_function(const xp_catalog *catalog, const xp_location *location) {
    xp_function function = {.dso = location->dso};
    function.symbol = xp_dso_find_symbol(location->dso, location->offset);
    if (!function.symbol && !catalog->ignores_bounds) {
        function.symbol = xp_dso_find_bounds(location->dso, location->offset);
        function.is_nameless = function.symbol;
    }
    return function;
}

uint32_t xp_catalog_function_of(xp_catalog *catalog, uint32_t id) {
    xp_location *location = &catalog->locations.items[id];
    if (!location->function)
        location->function = xp_catalog_function(catalog, find_function(catalog, location));
    return location->function;
}

// The last frame is the location's own function; each one before it was inlined into the next.
static void set_source(xp_catalog *catalog, uint32_t id, const xp_source_frame *frames,
                       size_t count) {
    uint32_t innermost = id;
    for (size_t i = count; i-- > 0;) {
        if (i + 1 < count) {
            xp_location call = catalog->locations.items[id];
            const char *name = frames[i].function;
            call.function =
                xp_catalog_function(catalog, (xp_function){.dso = call.dso, .inlined_name = name});
            call.outer = innermost;
            call.innermost = innermost = catalog->locations.count;
            *XP_APPEND(catalog->locations) = call;
        }
        catalog->locations.items[innermost].file = frames[i].file;
        catalog->locations.items[innermost].line = frames[i].line;
    }
    catalog->locations.items[id].innermost = innermost;
}

uint32_t xp_catalog_expand_inlines(xp_catalog *catalog, uint32_t id) {
    const xp_location *location = &catalog->locations.items[id];
    if (!location->innermost) {
        xp_source_frame frames[MAX_INLINE_DEPTH];
        set_source(catalog, id, frames,
                   xp_dso_find_source(location->dso, location->offset, frames, MAX_INLINE_DEPTH));
    }
    return catalog->locations.items[id].innermost;
}

typedef struct lookup {
    uint32_t location, frame_count;
    const xp_symbol *symbol;
    bool is_nameless;
} lookup;

// One object's share of the lookups. Objects load independently, so each is a job.
typedef struct object_job {
    struct {
        lookup *items;
        size_t count, capacity;
    } lookups;
    struct {
        xp_source_frame *items;
        size_t count, capacity;
    } frames;
} object_job;

typedef struct symbolising {
    const xp_catalog *catalog;
    xp_location *locations;
    object_job *items;
    size_t count, capacity;
    xp_detail detail;
} symbolising;

static void expect_sources(const symbolising *work, const object_job *job) {
    XP_AUTOFREE uint64_t *offsets = xp_alloc(job->lookups.count, sizeof *offsets);
    for (size_t i = 0; i < job->lookups.count; i++)
        offsets[i] = work->locations[job->lookups.items[i].location].offset;
    xp_dso_expect_sources(work->locations[job->lookups.items[0].location].dso, offsets,
                          job->lookups.count);
}

static void look_up(void *context, size_t index, unsigned worker) {
    (void)worker;
    const symbolising *work = context;
    object_job *job = &work->items[index];
    if (work->detail == XP_NAMES_AND_INLINES)
        expect_sources(work, job);
    for (lookup *at = job->lookups.items; at < job->lookups.items + job->lookups.count; at++) {
        const xp_location *location = &work->locations[at->location];
        if (!location->function) {
            xp_function function = find_function(work->catalog, location);
            at->symbol = function.symbol;
            at->is_nameless = function.is_nameless;
        }
        if (work->detail == XP_NAMES_AND_INLINES && !location->innermost) {
            job->frames.items =
                xp_reserve(job->frames.items, &job->frames.capacity,
                           job->frames.count + MAX_INLINE_DEPTH, sizeof *job->frames.items);
            at->frame_count =
                xp_dso_find_source(location->dso, location->offset,
                                   job->frames.items + job->frames.count, MAX_INLINE_DEPTH);
            job->frames.count += at->frame_count;
        }
    }
}

static void look_up_lines(void *context, size_t index, unsigned worker) {
    (void)worker;
    const symbolising *work = context;
    object_job *job = &work->items[index];
    expect_sources(work, job);
    for (lookup *at = job->lookups.items; at < job->lookups.items + job->lookups.count; at++) {
        xp_location *location = &work->locations[at->location];
        if (location->innermost)
            continue;
        xp_source_frame found = xp_dso_find_line(location->dso, location->offset);
        location->file = found.file;
        location->line = found.line;
    }
    job->lookups.count = 0; // nothing is left to store
}

static int busiest_first(const void *a, const void *b) {
    size_t left = ((const object_job *)a)->lookups.count;
    size_t right = ((const object_job *)b)->lookups.count;
    return XP_COMPARE(right, left);
}

static void store_results(xp_catalog *catalog, object_job *job, bool with_source) {
    size_t first_frame = 0;
    for (lookup *at = job->lookups.items; at < job->lookups.items + job->lookups.count; at++) {
        xp_location *location = &catalog->locations.items[at->location];
        xp_function function = {location->dso, at->symbol, .is_nameless = at->is_nameless};
        if (!location->function)
            location->function = xp_catalog_function(catalog, function);
        if (with_source && !location->innermost)
            set_source(catalog, at->location, job->frames.items + first_frame, at->frame_count);
        first_frame += at->frame_count;
    }
    free(job->lookups.items);
    free(job->frames.items);
}

void xp_catalog_symbolise(xp_catalog *catalog, xp_detail detail) {
    symbolising work = {
        .catalog = catalog, .locations = catalog->locations.items, .detail = detail};
    XP_CLEANUP(xp_map_deinit) xp_map job_by_object = {0};
    for (uint32_t id = catalog->done_until[detail]; id < catalog->locations.count; id++) {
        xp_map_entry *entry = xp_map_ensure(&job_by_object, work.locations[id].dso->id);
        size_t job = entry - job_by_object.items;
        while (work.count <= job)
            *XP_APPEND(work) = (object_job){0};
        *XP_APPEND(work.items[job].lookups) = (lookup){.location = id};
    }
    if (work.count)
        qsort(work.items, work.count, sizeof *work.items, busiest_first);
    xp_parallel_for(work.count, xp_worker_count(), detail == XP_LINES ? look_up_lines : look_up,
                    &work);
    for (size_t i = 0; i < work.count; i++)
        store_results(catalog, &work.items[i], detail == XP_NAMES_AND_INLINES);
    free(work.items);
    // The index and the lookups were freed in pieces that malloc would otherwise keep.
    if (catalog->locations.count - catalog->done_until[detail] > 4 * MANY_LOCATIONS)
        malloc_trim(0);
    catalog->done_until[detail] = catalog->locations.count;
}
