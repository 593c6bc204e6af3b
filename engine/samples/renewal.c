#include "samples/renewal.h"

#include <string.h>

#include "base/memory.h"
#include "samples/stack.h"
#include "samples/stack_ids.h"
#include "symbols/object.h"
#include "xperf/renewal.h"

// An object weighs far more than a location, since its symbols may be loaded.
enum { OBJECT_WEIGHT = 256, LEAST_GROWTH = 1 << 15 };

static size_t weight_of(const xp_session *session) {
    return session->catalog.locations.count + session->catalog.stacks.count +
           session->thread_names.count + session->machine.strings.count +
           OBJECT_WEIGHT * xp_symbols_count(session->machine.symbols);
}

bool xp_session_wants_renewal(const xp_session *session) {
    return weight_of(session) >= 2 * session->renewed_weight + LEAST_GROWTH;
}

bool xp_renewal_begin(xp_renewal *self, xp_session *session) {
    if (!xp_session_wants_renewal(session))
        return false;
    *self = (xp_renewal){
        .session = session,
        .old = session->catalog,
        .old_strings = session->machine.strings,
        .old_threads = session->thread_names.items,
        .locations = xp_alloc(session->catalog.locations.count, sizeof(uint32_t)),
        .stacks = xp_alloc(session->catalog.stacks.count, sizeof(uint32_t)),
        .threads = xp_alloc(session->thread_names.count + 1, sizeof(uint32_t)),
    };
    xp_catalog_init(&session->catalog);
    session->catalog.ignores_bounds = self->old.ignores_bounds;
    session->machine.strings = (xp_interner){0};
    memset(&session->thread_names, 0, sizeof session->thread_names);
    return true;
}

uint32_t xp_renew_location(xp_renewal *self, uint32_t id) {
    const xp_location *old = &self->old.locations.items[id];
    if (id && !self->locations[id])
        self->locations[id] = xp_catalog_location(&self->session->catalog, old->dso, old->offset);
    return self->locations[id];
}

uint32_t xp_renew_stack(xp_renewal *self, uint32_t id) {
    if (id && !self->stacks[id]) {
        // Rewritten in place, since it is not read again.
        xp_stack *stack = (xp_stack *)self->old.stacks.items[id];
        for (uint32_t i = 0; i < stack->count; i++)
            stack->locations[i] = xp_renew_location(self, stack->locations[i]);
        self->stacks[id] = xp_catalog_stack(&self->session->catalog, xp_stack_key(stack), stack);
    }
    return self->stacks[id];
}

uint32_t xp_renew_string(xp_renewal *self, uint32_t id) {
    xp_interned old = self->old_strings.items[id];
    return xp_intern(&self->session->machine.strings, old.bytes, old.size);
}

uint32_t xp_renew_thread(xp_renewal *self, uint32_t id) {
    if (!self->threads[id]) {
        xp_thread_name thread = self->old_threads[id];
        thread.comm = xp_renew_string(self, thread.comm);
        *XP_APPEND(self->session->thread_names) = thread;
        self->threads[id] = self->session->thread_names.count;
    }
    return self->threads[id] - 1;
}

// Also marks the objects that the threads have mapped.
static void relist_threads(xp_renewal *self, bool *used) {
    xp_threads_settle(&self->session->machine.threads);
    const xp_map *threads = &self->session->machine.threads.newest_by_tid;
    XP_CLEANUP(xp_map_deinit) xp_map seen = {0};
    for (size_t i = 0; i < threads->count; i++)
        for (xp_thread *thread = threads->items[i].pointer; thread; thread = thread->era.older) {
            thread->listed = thread->listed ? self->threads[thread->listed - 1] : 0;
            for (xp_comm *comm = thread->comm; comm; comm = comm->era.older)
                comm->name = xp_renew_string(self, comm->name);
            for (const xp_space *space = thread->space;
                 space && !xp_map_ensure(&seen, (uintptr_t)space)->number++; space = space->parent)
                xp_space_mark_objects(space, used);
        }
}

static void mark_objects(xp_session *session, bool *used) {
    xp_machine *machine = &session->machine;
    for (size_t id = 1; id < session->catalog.locations.count; id++)
        used[session->catalog.locations.items[id].dso->id] = true;
    xp_space_mark_objects(machine->kernel, used);
    used[machine->unknown->id] = true;
    if (machine->kernel_dso)
        used[machine->kernel_dso->id] = true;
    for (size_t i = machine->jitdumps.count; i-- > 0;) {
        xp_map_entry entry = machine->jitdumps.items[i];
        if (xp_map_find(&machine->threads.newest_by_tid, entry.key)) {
            used[((xp_mapped_jitdump *)entry.pointer)->dso->id] = true;
        } else {
            free(entry.pointer);
            xp_map_remove(&machine->jitdumps, entry.key);
        }
    }
}

static void clear_caches(xp_resolver *resolver) {
    xp_stack_builder_free(resolver->builder);
    xp_chain_cache_free(resolver->chains);
    resolver->builder = NULL;
    resolver->chains = NULL;
    memset(resolver->strings, 0, sizeof resolver->strings);
    memset(resolver->threads, 0, sizeof resolver->threads);
    memset(resolver->extents, 0, sizeof resolver->extents);
}

// `used` marks further objects to keep, by id.
static void finish(xp_renewal *self, bool *used) {
    xp_session *session = self->session;
    relist_threads(self, used);
    mark_objects(session, used);
    xp_symbols_keep(session->machine.symbols, used);
    xp_catalog_reindex(&session->catalog);
    for (unsigned i = 0; i < XP_MAX_WORKERS; i++)
        if (session->resolvers[i])
            clear_caches(session->resolvers[i]);
    for (size_t i = 0; i < session->machine.cgroups.count; i++) {
        xp_map_entry *cgroup = &session->machine.cgroups.items[i];
        cgroup->number = xp_renew_string(self, cgroup->number);
    }
    xp_session_filter(session, &session->sieve.filter); // it knows names and functions by their ids
    xp_interner_deinit(&self->old_strings);
    xp_catalog_deinit(&self->old);
    free(self->old_threads);
    free(self->locations);
    free(self->stacks);
    free(self->threads);
    session->upkeep.locations_seen = 0;
    session->renewed_weight = weight_of(session);
}

void xp_renewal_end(xp_renewal *self) {
    size_t count = xp_symbols_count(self->session->machine.symbols);
    XP_AUTOFREE bool *used = xp_alloc(count, sizeof *used);
    finish(self, used);
}

static uint32_t renew_function(xp_renewal *self, uint32_t id) {
    return xp_catalog_function(&self->session->catalog, self->old.functions.items[id]);
}

static void renew_each(xp_renewal *self, xp_id_list list,
                       uint32_t (*renew)(xp_renewal *, uint32_t)) {
    for (size_t i = 0; i < list.count; i++)
        list.ids[i] = renew(self, list.ids[i]);
}

void xp_session_renew(xp_session *session, const xp_used_ids *used) {
    xp_renewal self;
    if (!xp_renewal_begin(&self, session))
        return;
    renew_each(&self, used->locations, xp_renew_location);
    renew_each(&self, used->functions, renew_function);
    renew_each(&self, used->stacks, xp_renew_stack);
    renew_each(&self, used->threads, xp_renew_thread);

    const xp_symbols *symbols = session->machine.symbols;
    XP_AUTOFREE bool *is_used = xp_alloc(symbols->objects.count, sizeof *is_used);
    XP_AUTOFREE xp_dso **objects = xp_alloc(used->objects.count, sizeof *objects);
    for (size_t id = 1; id < session->catalog.functions.count; id++)
        is_used[session->catalog.functions.items[id].dso->id] = true;
    for (size_t i = 0; i < used->objects.count; i++) {
        objects[i] = &symbols->objects.items[used->objects.ids[i]]->dso;
        is_used[objects[i]->id] = true;
    }
    finish(&self, is_used);
    for (size_t i = 0; i < used->objects.count; i++)
        used->objects.ids[i] = objects[i]->id;
}
