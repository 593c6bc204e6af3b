#pragma once
// The places, functions and stacks that a session has met, each stored once.

#include "base/intern.h"
#include "base/map.h"
#include "xperf/session.h"

typedef struct xp_catalog {
    struct {
        xp_location *items;
        size_t count, capacity;
    } locations;
    xp_index location_index;
    uint32_t named_until, expanded_until; // how far xp_catalog_symbolise has come
    struct {
        xp_function *items;
        size_t count, capacity;
    } functions;
    xp_map function_by_identity; // by the address of its symbol, its inlined name or its object
    xp_interner stacks;
} xp_catalog;

void xp_catalog_init(xp_catalog *catalog);
void xp_catalog_deinit(xp_catalog *catalog);
uint32_t xp_catalog_location(xp_catalog *catalog, xp_dso *dso, uint64_t offset);
uint32_t xp_catalog_function_of(xp_catalog *catalog, uint32_t location);
uint32_t xp_catalog_expand_inlines(xp_catalog *catalog, uint32_t location);
void xp_catalog_symbolise(xp_catalog *catalog, bool with_source);
