#pragma once
// Which function, and which calls inlined into it, cover an address in a DWARF unit.

#include <elfutils/libdw.h>
#include <stdbool.h>

typedef struct xp_span {
    uint64_t start, end;
    size_t item;
} xp_span;

// Ranges of code that do not overlap, each standing for one of the caller's items.
typedef struct xp_spans {
    xp_span *items;
    size_t count, capacity;
} xp_spans;

// Ignores code that the linker has discarded.
void xp_spans_add_range(xp_spans *spans, uint64_t start, uint64_t end, size_t item);
// Adds the ranges of a DIE. False if it has none.
bool xp_spans_add(xp_spans *spans, Dwarf_Die *die, size_t item);
void xp_spans_sort(xp_spans *spans);
const xp_span *xp_spans_find(const xp_spans *spans, uint64_t address);

// A function or an inlined call. The first three fields are the caller's to fill.
typedef struct xp_scope {
    const char *name, *call_file;
    uint32_t call_line;
    bool expanded, searched_deeply;
    Dwarf_Die die;
    xp_spans spans; // of the scopes directly inside
    struct {
        struct xp_scope *items;
        size_t count, capacity;
    } inside;
} xp_scope;

// Fills `chain` with the scopes over the address, outermost first. `unit` starts as a zeroed scope
// with the unit's DIE.
size_t xp_scope_chain(xp_scope *unit, uint64_t address, xp_scope **chain, size_t capacity);
void xp_scope_deinit(xp_scope *scope);
