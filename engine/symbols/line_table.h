#pragma once
// The line table of one DWARF unit. libdw has a reader too, but it merges the sequences of a unit,
// so the lines of a function that the linker discarded land on live code; and it is much slower.

#include "base/cursor.h"
#include "symbols/scopes.h"

typedef struct xp_line_sections {
    xp_cursor lines, line_strings, strings;
} xp_line_sections;

typedef struct xp_line_file {
    const char *folder, *name; // the folder is NULL for the unit's own
    const char *path;          // the caller's to fill
} xp_line_file;

typedef struct xp_line {
    uint64_t address;
    uint32_t file, number;
} xp_line;

typedef struct xp_line_table {
    struct {
        xp_line_file *items;
        size_t count, capacity;
    } files;
    struct {
        xp_line *items;
        size_t count, capacity;
    } rows;
    struct {
        size_t *items; // where each sequence's rows end
        size_t count, capacity;
    } ends;
    xp_spans sequences;
} xp_line_table;

xp_line_sections xp_line_sections_of(Dwarf *dwarf);
// Fills a zeroed table with as much as is sound.
void xp_line_table_read(xp_line_table *table, const xp_line_sections *sections, uint64_t offset);
const xp_line *xp_line_table_find(const xp_line_table *table, uint64_t address);
void xp_line_table_deinit(xp_line_table *table);
