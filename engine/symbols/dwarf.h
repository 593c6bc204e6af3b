#pragma once
// Source positions from the DWARF of one object. Units, functions and line tables are read only
// when an address first falls in them. Calls need the object's lock.

#include <elfutils/libdw.h>

#include "symbols/object.h"

// NULL if the object has no debug info. Opened on first use.
xp_dwarf *xp_object_dwarf(xp_object *object);
void xp_dwarf_free(xp_dwarf *dwarf);
Dwarf *xp_dwarf_handle(const xp_dwarf *dwarf);

// Reads the line tables that these addresses will need, on all cores.
void xp_dwarf_read_lines(xp_dwarf *dwarf, const uint64_t *addresses, size_t count);
xp_source_frame xp_dwarf_find_line(xp_dwarf *dwarf, uint64_t address);
size_t xp_dwarf_find_source(xp_dwarf *dwarf, uint64_t address, xp_source_frame *frames,
                            size_t capacity);
// The main source file of the unit over the address, or NULL.
const char *xp_dwarf_unit_name(xp_dwarf *dwarf, uint64_t address);
