#include "samples/resolver.h"

#include <stdlib.h>
#include <string.h>

void xp_resolver_fill_thread(xp_resolver *resolver, xp_thread_slot *slot, const xp_sample *sample) {
    xp_machine *machine = resolver->machine;
    *slot = (xp_thread_slot){machine->version, {0, UINT64_MAX}, .tid = sample->tid};
    slot->thread =
        xp_threads_known(&machine->threads, sample->tid, sample->moment, &slot->validity);
    if (!slot->thread) {
        pthread_mutex_lock(resolver->lock);
        slot->thread = xp_threads_find(&machine->threads, sample->pid, sample->tid, sample->moment,
                                       &slot->validity);
        pthread_mutex_unlock(resolver->lock);
    }
    slot->comm = xp_thread_comm(slot->thread, sample->moment, &slot->validity);
}

void xp_resolve_threads(xp_resolver *resolver, xp_sample *samples, size_t count) {
    const xp_map *threads = &resolver->machine->threads.newest_by_tid;
    for (size_t i = 0; threads->count > XP_THREAD_SLOTS && i < count; i++)
        xp_map_prefetch(threads, (uint32_t)samples[i].tid);
    for (size_t i = 0; i < count; i++)
        xp_resolve_thread(resolver, &samples[i]);
}

static bool is_monotonic(const xp_recorded_event *event) {
    const struct perf_event_attr *attr = (const void *)event->attr.bytes;
    return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

xp_place xp_place_generated(xp_resolver *resolver, const xp_sample *sample, xp_dso *anonymous,
                            uint64_t address, xp_validity *validity) {
    const xp_map_entry *entry = xp_map_find(&resolver->machine->jitdumps, anonymous->identity.pid);
    if (!entry)
        return (xp_place){anonymous, address};
    const xp_mapped_jitdump *dump = entry->pointer;
    bool same_clock = is_monotonic(&resolver->recording->events[sample->event]);
    // With no time to go by, the latest code at the address stands.
    uint64_t time = sample->time && (same_clock || dump->mapped_at) ? sample->time : INT64_MAX;
    uint64_t offset;
    xp_validity_narrow(validity, (xp_validity){sample->moment, sample->moment});
    if (xp_dso_place_jit_code(dump->dso, address, time, same_clock ? 0 : dump->mapped_at, &offset))
        return (xp_place){dump->dso, offset};
    return (xp_place){anonymous, address};
}

xp_place xp_place_of_any(xp_resolver *resolver, const xp_sample *sample, uint64_t address) {
    const xp_extent *extent =
        xp_resolve_extent(resolver, sample->thread->space, address, sample->moment);
    // Old recorders gave the kernel every address from 0, so it only gets those that look like its.
    bool may_be_kernel = address >> 63 || address >> 31 == 1;
    if (extent->dso == resolver->machine->unknown && may_be_kernel)
        extent = xp_resolve_extent(resolver, resolver->machine->kernel, address, sample->moment);
    if (extent->dso->identity.kind == XP_DSO_ANONYMOUS)
        return xp_place_generated(resolver, sample, extent->dso, address, &(xp_validity){0});
    return (xp_place){extent->dso, address + extent->bias};
}

uint32_t xp_resolve_any(xp_resolver *resolver, const xp_sample *sample, uint64_t address) {
    return xp_location_at(resolver, xp_place_of_any(resolver, sample, address));
}

uint32_t xp_resolve_string(xp_resolver *resolver, const char *bytes, size_t size) {
    xp_string_slot *slot = &resolver->strings[xp_hash_bytes(bytes, size) % XP_STRING_SLOTS];
    if (!slot->text.bytes || slot->text.size != size ||
        memcmp(slot->text.bytes, bytes, size) != 0) {
        pthread_mutex_lock(resolver->lock);
        slot->id = xp_intern(&resolver->machine->strings, bytes, size);
        slot->text = resolver->machine->strings.items[slot->id];
        pthread_mutex_unlock(resolver->lock);
    }
    return slot->id;
}
