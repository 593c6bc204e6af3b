#include "symbols/scopes.h"

#include <dwarf.h>

#include "base/memory.h"

enum { DEEPEST_NESTING = 256 };

void xp_spans_add_range(xp_spans *spans, uint64_t start, uint64_t end, size_t item) {
    if (start > 1 && start < end) // linkers move what they discard to 0 or 1
        *XP_APPEND(*spans) = (xp_span){start, end, item};
}

bool xp_spans_add(xp_spans *spans, Dwarf_Die *die, size_t item) {
    size_t before = spans->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        xp_spans_add_range(spans, start, end, item);
    return spans->count > before;
}

// Where linkers have folded identical functions, the first in the file sorts last and is found.
static int by_start(const void *left, const void *right) {
    const xp_span *a = left, *b = right;
    if (a->start != b->start)
        return XP_COMPARE(a->start, b->start);
    return XP_COMPARE(b->item, a->item);
}

void xp_spans_sort(xp_spans *spans) {
    if (spans->count)
        qsort(spans->items, spans->count, sizeof *spans->items, by_start);
}

const xp_span *xp_spans_find(const xp_spans *spans, uint64_t address) {
    if (!spans->count)
        return NULL;
    const xp_span *span = spans->items;
    for (size_t left = spans->count; left > 1; left -= left / 2)
        span += span[left / 2].start <= address ? left / 2 : 0;
    return span->start <= address && address < span->end ? span : NULL;
}

// Most functions of C++ are only declared, and the abbreviation alone tells so.
static bool has_code(Dwarf_Die *die) {
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

// Gathers the DIEs with `tag` that have code. Most lie at the top or in namespaces and blocks; a
// deep search also finds those inside types and other functions, such as lambdas.
static void gather(xp_scope *scope, Dwarf_Die *parent, int tag, bool deep, unsigned depth) {
    Dwarf_Die die;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int found = dwarf_tag(&die);
        if (found == tag && has_code(&die) &&
            xp_spans_add(&scope->spans, &die, scope->inside.count))
            *XP_APPEND(scope->inside) = (xp_scope){.die = die};
        if (deep || found == DW_TAG_namespace || found == DW_TAG_lexical_block ||
            found == DW_TAG_try_block || found == DW_TAG_catch_block)
            gather(scope, &die, tag, deep, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void expand(xp_scope *scope, int tag, bool deep) {
    xp_scope_deinit(scope);
    *scope = (xp_scope){.name = scope->name,
                        .call_file = scope->call_file,
                        .call_line = scope->call_line,
                        .expanded = true,
                        .searched_deeply = deep,
                        .die = scope->die};
    gather(scope, &scope->die, tag, deep, 0);
    xp_spans_sort(&scope->spans);
}

static xp_scope *inner_scope(xp_scope *scope, int tag, uint64_t address) {
    if (!scope->expanded)
        expand(scope, tag, false);
    const xp_span *span = xp_spans_find(&scope->spans, address);
    return span ? &scope->inside.items[span->item] : NULL;
}

size_t xp_scope_chain(xp_scope *unit, uint64_t address, xp_scope **chain, size_t capacity) {
    xp_scope *scope = inner_scope(unit, DW_TAG_subprogram, address);
    if (!scope && !unit->searched_deeply) {
        expand(unit, DW_TAG_subprogram, true);
        scope = inner_scope(unit, DW_TAG_subprogram, address);
    }
    size_t count = 0;
    for (; scope && count < capacity;
         scope = inner_scope(scope, DW_TAG_inlined_subroutine, address))
        chain[count++] = scope;
    return count;
}

void xp_scope_deinit(xp_scope *scope) {
    for (size_t i = 0; i < scope->inside.count; i++)
        xp_scope_deinit(&scope->inside.items[i]);
    free(scope->inside.items);
    free(scope->spans.items);
}
