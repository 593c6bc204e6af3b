#pragma once
// Turns a sample's raw ids and addresses into threads, locations and stacks. Each worker thread has
// its own resolver, whose caches answer nearly everything without the session's lock.

#include <linux/perf_event.h>
#include <pthread.h>

#include "perfdata/runtime_frame.h"
#include "samples/catalog.h"
#include "samples/machine.h"

enum { XP_STRING_SLOTS = 1 << 8, XP_THREAD_SLOTS = 1 << 10, XP_EXTENT_SLOTS = 1 << 11 };

typedef struct xp_thread_slot {
    uint64_t version;
    xp_validity validity;
    xp_thread *thread;
    int32_t tid;
    uint32_t comm;
} xp_thread_slot;

typedef struct xp_extent_slot {
    uint64_t stamp;
    xp_extent extent;
} xp_extent_slot;

typedef struct xp_string_slot {
    xp_interned text;
    uint32_t id;
} xp_string_slot;

typedef struct xp_resolver {
    const xp_recording *recording;
    xp_machine *machine;
    xp_catalog *catalog;
    pthread_mutex_t *lock; // over made-up threads, the list of threads, and the strings
    uint32_t max_stack;
    uint64_t stacks, user_stacks, stack_faults[XP_STACK_FAULTS];
    uint64_t guest_samples, unreadable_records;
    struct xp_stack_builder *builder; // stack.c's, made on first use
    struct xp_chain_cache *chains;    // stack_ids.c's, likewise
    xp_string_slot strings[XP_STRING_SLOTS];
    xp_thread_slot threads[XP_THREAD_SLOTS];
    xp_extent_slot extents[XP_EXTENT_SLOTS];
} xp_resolver;

void xp_resolver_fill_thread(xp_resolver *resolver, xp_thread_slot *slot, const xp_sample *sample);

// Sets `thread` and `comm`.
static inline void xp_resolve_thread(xp_resolver *resolver, xp_sample *sample) {
    xp_thread_slot *slot = &resolver->threads[(uint32_t)sample->tid % XP_THREAD_SLOTS];
    if (slot->version != resolver->machine->version || slot->tid != sample->tid ||
        !xp_valid_at(slot->validity, sample->moment))
        xp_resolver_fill_thread(resolver, slot, sample);
    sample->thread = slot->thread;
    sample->comm = slot->comm;
}

// The same for several, with one wait for memory.
void xp_resolve_threads(xp_resolver *resolver, xp_sample *samples, size_t count);

// What the address meant at that moment. Its `dso` is never NULL. Valid until the next call.
static inline const xp_extent *xp_resolve_extent(xp_resolver *resolver, const xp_space *space,
                                                 uint64_t address, uint64_t moment) {
    enum { REGION_BITS = 16 };
    uint64_t hash = xp_hash_mix(space->stamp << 48, address >> REGION_BITS);
    xp_extent_slot *slot = &resolver->extents[hash % XP_EXTENT_SLOTS];
    if (slot->stamp != space->stamp || address < slot->extent.first ||
        address > slot->extent.last || !xp_valid_at(slot->extent.validity, moment)) {
        *slot = (xp_extent_slot){space->stamp, xp_space_find(space, address, moment)};
        if (!slot->extent.dso)
            slot->extent.dso = resolver->machine->unknown;
    }
    return &slot->extent;
}

// A place in an object, before it has an id. Finding the id takes a large table, so callers with
// several addresses find all the places first, and prefetch.
typedef struct xp_place {
    xp_dso *dso;
    uint64_t offset;
} xp_place;

// For generated code, which a jitdump may name. Narrows `validity`.
xp_place xp_place_generated(xp_resolver *resolver, const xp_sample *sample, xp_dso *anonymous,
                            uint64_t address, xp_validity *validity);

// The place of an address seen in the given PERF_RECORD_MISC_ mode. Narrows `validity`.
static inline xp_place xp_place_of(xp_resolver *resolver, const xp_sample *sample, unsigned mode,
                                   uint64_t address, xp_validity *validity) {
    const xp_machine *machine = resolver->machine;
    if (mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER)
        return (xp_place){machine->unknown, address};
    bool is_shared = mode == PERF_RECORD_MISC_KERNEL || xp_is_runtime_frame(address);
    const xp_space *space = is_shared ? machine->kernel : sample->thread->space;
    const xp_extent *extent = xp_resolve_extent(resolver, space, address, sample->moment);
    xp_validity_narrow(validity, extent->validity);
    if (machine->jitdumps.count && extent->dso->identity.kind == XP_DSO_ANONYMOUS)
        return xp_place_generated(resolver, sample, extent->dso, address, validity);
    bool merged = machine->merges_all || extent->dso == machine->merged;
    return (xp_place){extent->dso, merged ? 0 : address + extent->bias};
}

XP_PREFETCHING void xp_prefetch_place(const xp_resolver *resolver, xp_place place) {
    xp_shared_ids_prefetch(&resolver->catalog->location_ids,
                           (xp_id_key){place.offset, place.dso->id});
}

static inline uint32_t xp_location_at(xp_resolver *resolver, xp_place place) {
    return xp_catalog_location(resolver->catalog, place.dso, place.offset);
}

static inline unsigned xp_sample_mode(const xp_sample *sample) {
    return sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline xp_place xp_place_of_ip(xp_resolver *resolver, const xp_sample *sample) {
    return xp_place_of(resolver, sample, xp_sample_mode(sample), sample->ip, &(xp_validity){0});
}

// Sets `location`; the thread has to be resolved.
static inline void xp_resolve_ip(xp_resolver *resolver, xp_sample *sample) {
    sample->location = xp_location_at(resolver, xp_place_of_ip(resolver, sample));
}

// For an address whose mode is not recorded.
xp_place xp_place_of_any(xp_resolver *resolver, const xp_sample *sample, uint64_t address);
uint32_t xp_resolve_any(xp_resolver *resolver, const xp_sample *sample, uint64_t address);
uint32_t xp_resolve_string(xp_resolver *resolver, const char *bytes, size_t size);
