#pragma once
// Symbols that are loaded once and then searched by offset. A zeroed table is empty.

#include "base/arena.h"
#include "xperf/symbols.h"

// Among aliases of one address the higher rank wins.
enum { XP_RANK_GLOBAL = 1, XP_RANK_STRONG = 2, XP_RANK_TYPED = 4, XP_RANK_SIZED = 8 };

typedef struct xp_table_entry {
    xp_symbol symbol;
    uint32_t source_file; // a local symbol's STT_FILE name, as an offset in its string table
    uint32_t rank : 4;
    uint32_t indirect : 1; // it only chooses the code that will run under its name
    uint32_t outdated : 1; // a version that newly linked programs do not get
    uint32_t outer : 26;   // how many entries back the symbol around this one is, or 0
} xp_table_entry;

typedef struct xp_symbol_table {
    xp_table_entry *items;
    size_t count, capacity;
    xp_arena names; // for those that have no other home
} xp_symbol_table;

// The name is not copied.
xp_table_entry *xp_table_add(xp_symbol_table *table, uint64_t start, uint64_t size,
                             const char *name);
// Sorts, stretches each symbol of no size to the next, and keeps one of each set of aliases.
void xp_table_finish(xp_symbol_table *table);
// The innermost symbol over the offset.
const xp_symbol *xp_table_find(const xp_symbol_table *table, uint64_t offset);
bool xp_table_holds(const xp_symbol_table *table, const xp_symbol *symbol);
void xp_table_deinit(xp_symbol_table *table);
