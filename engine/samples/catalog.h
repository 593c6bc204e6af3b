#pragma once
// The places, functions and stacks that a session has met, each stored once.

#include <pthread.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/shared_ids.h"
#include "xperf/session.h"

typedef struct xp_catalog {
    struct {
        xp_location *items;
        size_t count, capacity;
    } locations;
    xp_shared_ids location_ids;
    bool lacks_index;
    uint32_t done_until[XP_NAMES_AND_INLINES + 1]; // how far xp_catalog_symbolise has come
    struct {
        xp_function *items;
        size_t count, capacity;
    } functions;
    xp_map functions_by_symbol; // arrays of ids, for the symbols of each stretch of memory
    xp_arena function_slots;
    xp_map function_by_identity; // the others, by the address of their inlined name or their object
    struct {
        const xp_stack **items;
        size_t count, capacity;
    } stacks;
    xp_shared_ids stack_ids; // 96 bits of hash stand for a stack's bytes
    xp_arena stack_bytes;
    char *sought; // see xp_session_merge_others; or NULL
    bool ignores_bounds;
    bool is_crowded; // enough for that merging to begin
    pthread_mutex_t adding_location, adding_stack;
} xp_catalog;

void xp_catalog_init(xp_catalog *catalog);
void xp_catalog_deinit(xp_catalog *catalog);

// These may run on several threads at once.
uint32_t xp_catalog_add_location(xp_catalog *catalog, xp_dso *dso, uint64_t offset);
uint32_t xp_catalog_stack(xp_catalog *catalog, xp_id_key key, const xp_stack *stack);
xp_id_key xp_stack_key(const xp_stack *stack);

static inline size_t xp_stack_size(const xp_stack *stack) {
    return sizeof *stack + stack->count * sizeof *stack->locations;
}

static inline uint32_t xp_catalog_location(xp_catalog *catalog, xp_dso *dso, uint64_t offset) {
    uint32_t id = xp_shared_ids_find(&catalog->location_ids, (xp_id_key){offset, dso->id});
    return id ? id : xp_catalog_add_location(catalog, dso, offset);
}

// The rest are for when no other thread is adding.
void xp_catalog_tidy(xp_catalog *catalog);
// Frees the index of the locations, which is made again if one is later searched for.
void xp_catalog_drop_index(xp_catalog *catalog);
// For when the objects have new ids, and no inlined call has been expanded yet.
void xp_catalog_reindex(xp_catalog *catalog);
uint32_t xp_catalog_function(xp_catalog *catalog, xp_function function);
uint32_t xp_catalog_function_of(xp_catalog *catalog, uint32_t id);
uint32_t xp_catalog_expand_inlines(xp_catalog *catalog, uint32_t id);
void xp_catalog_symbolise(xp_catalog *catalog, xp_detail detail);
