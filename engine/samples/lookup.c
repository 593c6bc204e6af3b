// What a session's ids stand for.

#include "base/memory.h"
#include "samples/session.h"
#include "samples/stack.h"
#include "samples/stack_ids.h"
#include "xperf/renewal.h"

xp_symbols *xp_session_symbols(xp_session *session) {
    return session->machine.symbols;
}

uint32_t xp_session_stack_of(xp_session *session, xp_sample *sample) {
    if (!sample->stack)
        xp_resolve_stacks(xp_session_resolver(session, 0), &sample, 1, false);
    return sample->stack;
}

const xp_stack *xp_session_frames_of(xp_session *session, const xp_sample *sample,
                                     const uint64_t **addresses) {
    xp_frames frames = xp_resolve_frames(xp_session_resolver(session, 0), sample);
    *addresses = frames.addresses;
    return frames.stack;
}

uint32_t xp_session_thread_of(xp_session *session, const xp_sample *sample) {
    xp_thread *thread = sample->thread;
    uint32_t listed = __atomic_load_n(&thread->listed, __ATOMIC_ACQUIRE);
    if (!listed) {
        pthread_mutex_lock(&session->lock);
        if (!thread->listed) {
            *XP_APPEND(session->thread_names) =
                (xp_thread_name){thread->pid, thread->tid, thread->comm->name};
            __atomic_store_n(&thread->listed, session->thread_names.count, __ATOMIC_RELEASE);
        }
        listed = thread->listed;
        pthread_mutex_unlock(&session->lock);
    }
    return listed - 1;
}

uint32_t xp_session_locate(xp_session *session, const xp_sample *sample, uint64_t address) {
    return xp_resolve_any(xp_session_resolver(session, 0), sample, address);
}

uint32_t xp_session_locate_roughly(xp_session *session, const xp_sample *sample, uint64_t address,
                                   bool by_symbol) {
    xp_resolver *resolver = xp_session_resolver(session, 0);
    xp_place place = xp_place_of_any(resolver, sample, address);
    // A file has only so many offsets, and some of them have names.
    xp_dso_kind kind = place.dso->identity.kind;
    if (!by_symbol || kind == XP_DSO_DATA || kind == XP_DSO_UNKNOWN)
        place.offset = 0;
    return xp_location_at(resolver, place);
}

uint32_t xp_session_comm_of(xp_session *session, const xp_sample *sample, int32_t pid,
                            int32_t tid) {
    xp_sample other = {.pid = pid, .tid = tid, .moment = sample->moment};
    xp_resolve_thread(xp_session_resolver(session, 0), &other);
    return other.comm;
}

const xp_location *xp_session_location(const xp_session *session, uint32_t id) {
    return &session->catalog.locations.items[id];
}

uint32_t xp_session_location_count(const xp_session *session) {
    return session->catalog.locations.count - 1;
}

uint32_t xp_session_function_of(xp_session *session, uint32_t location) {
    return xp_catalog_function_of(&session->catalog, location);
}

uint32_t xp_session_expand_inlines(xp_session *session, uint32_t location) {
    return xp_catalog_expand_inlines(&session->catalog, location);
}

void xp_session_symbolise(xp_session *session, xp_detail detail) {
    xp_catalog_symbolise(&session->catalog, detail);
}

const xp_function *xp_session_function(const xp_session *session, uint32_t id) {
    return &session->catalog.functions.items[id];
}

const char *xp_session_function_name(xp_session *session, uint32_t id) {
    const xp_function *function = xp_session_function(session, id);
    if (function->given_name)
        return function->given_name;
    return function->symbol ? xp_dso_symbol_name(function->dso, function->symbol)
                            : function->inlined_name;
}

const xp_stack *xp_session_stack(const xp_session *session, uint32_t id) {
    return session->catalog.stacks.items[id];
}

const xp_thread_name *xp_session_thread(const xp_session *session, uint32_t id) {
    return &session->thread_names.items[id];
}

const char *xp_session_string(const xp_session *session, uint32_t id) {
    return session->machine.strings.items[id].bytes;
}

size_t xp_session_string_size(const xp_session *session, uint32_t id) {
    return session->machine.strings.items[id].size;
}

const char *xp_session_cgroup(const xp_session *session, uint64_t id) {
    const xp_map_entry *entry = xp_map_find(&session->machine.cgroups, id);
    return entry ? xp_session_string(session, entry->number) : NULL;
}
