#pragma once
// The names that an ELF image gives to its code and data.

#include "base/arena.h"
#include "symbols/elf_file.h"
#include "symbols/table.h"

// Adds the SHT_SYMTAB or SHT_DYNSYM of `elf`, which may be NULL. Returns that table's strings, or
// NULL if there is no such table.
const char *xp_elf_add_symbols(xp_symbol_table *table, const xp_elf *elf, uint32_t type,
                               const xp_segments *segments);
// The sections that hold PLT stubs, and NULL.
extern const char *const xp_stub_sections[];
// Adds each PLT stub as NAME@plt. `functions` names the targets of indirect functions.
void xp_elf_add_stubs(xp_symbol_table *stubs, const xp_elf *elf, const xp_symbol_table *functions,
                      const xp_segments *segments, xp_arena *names);
