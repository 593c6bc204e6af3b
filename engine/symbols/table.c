#include "symbols/table.h"

#include <string.h>

#include "base/memory.h"
#include "base/sort.h"
#include "symbols/demangle.h"

enum { PAGE = 4096 };

xp_table_entry *xp_table_add(xp_symbol_table *table, uint64_t start, uint64_t size,
                             const char *name) {
    xp_table_entry *entry = XP_APPEND(*table);
    uint64_t end = start + size < start ? UINT64_MAX : start + size;
    *entry = (xp_table_entry){.symbol = {start, end, name}};
    return entry;
}

static uint64_t start_of(const void *entry) {
    return ((const xp_table_entry *)entry)->symbol.start;
}

// The choice among aliases relies on the sort being stable.
static void sort_by_start(xp_symbol_table *table) {
    table->items = xp_sorted_by(table->items, table->count, sizeof *table->items, start_of);
    table->capacity = table->count;
}

static void stretch(xp_table_entry *entry, const xp_table_entry *next) {
    xp_symbol *symbol = &entry->symbol;
    if (symbol->end == symbol->start)
        symbol->end = next ? next->symbol.start : (symbol->start + PAGE - 1) / PAGE * PAGE + PAGE;
    if (symbol->end > symbol->start)
        entry->rank |= XP_RANK_SIZED;
}

// True of the variants of a constructor or destructor, which demangle alike.
static bool differ_in_one_byte_at_most(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    return *a && *b ? strcmp(a + 1, b + 1) == 0 : *a == *b;
}

// perf's order, so that both name a function alike: fewer leading underscores, then the longer.
static bool has_better_name(const char *name, const char *other) {
    if (name[0] == '_' && name[1] == 'Z' && other[0] == '_' &&
        differ_in_one_byte_at_most(name, other))
        return false;
    XP_AUTOFREE char *plain = xp_demangle(name, false), *other_plain = xp_demangle(other, false);
    name = plain ? plain : name;
    other = other_plain ? other_plain : other;
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
    if (underscores != other_underscores)
        return underscores < other_underscores;
    return strlen(name) > strlen(other);
}

static bool is_better(const xp_table_entry *entry, const xp_table_entry *other) {
    if (entry->rank != other->rank)
        return entry->rank > other->rank;
    return (entry->rank & XP_RANK_SIZED) &&
           has_better_name(entry->symbol.raw_name, other->symbol.raw_name);
}

// From `entry` outwards, the first symbol that reaches past the offset.
static const xp_table_entry *reaching(const xp_table_entry *entry, uint64_t offset) {
    for (; entry->symbol.end <= offset; entry -= entry->outer)
        if (!entry->outer)
            return NULL;
    return entry;
}

void xp_table_finish(xp_symbol_table *table) {
    sort_by_start(table);
    for (size_t i = 0; i < table->count; i++)
        stretch(&table->items[i], i + 1 < table->count ? &table->items[i + 1] : NULL);
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        const xp_table_entry *entry = &table->items[i];
        if (!kept || table->items[kept - 1].symbol.start != entry->symbol.start)
            table->items[kept++] = *entry;
        else if (is_better(entry, &table->items[kept - 1]))
            table->items[kept - 1] = *entry;
    }
    table->count = kept;
    for (size_t i = 1; i < kept; i++) {
        xp_table_entry *entry = &table->items[i];
        const xp_table_entry *outer = reaching(entry - 1, entry->symbol.start);
        entry->outer = outer ? entry - outer : 0;
    }
}

const xp_symbol *xp_table_find(const xp_symbol_table *table, uint64_t offset) {
    if (!table->count || offset < table->items[0].symbol.start)
        return NULL;
    const xp_table_entry *entry = table->items;
    for (size_t left = table->count; left > 1; left -= left / 2) {
        // One of these two is compared next.
        __builtin_prefetch(entry + left / 4);
        __builtin_prefetch(entry + left / 2 + left / 4);
        entry += entry[left / 2].symbol.start <= offset ? left / 2 : 0;
    }
    entry = reaching(entry, offset);
    return entry ? &entry->symbol : NULL;
}

bool xp_table_holds(const xp_symbol_table *table, const xp_symbol *symbol) {
    return (uintptr_t)symbol - (uintptr_t)table->items < table->count * sizeof *table->items;
}

void xp_table_deinit(xp_symbol_table *table) {
    free(table->items);
    xp_arena_deinit(&table->names);
    *table = (xp_symbol_table){0};
}
