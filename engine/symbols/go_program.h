#pragma once
// Go's table of functions in an ELF file, and as a source of an object's names.

#include "symbols/go_table.h"
#include "symbols/object.h"

// False unless the file is a program or library of Go 1.18 or later.
bool xp_elf_find_go_table(const xp_elf *elf, xp_go_table *table);

// These need the object's lock.

// NULL if it has none. Opening it is cheap. It and its strings last while the lock is held.
const xp_go_table *xp_object_go_table(xp_object *object);
// Adds the table's functions to the object's symbols. False if it has none.
bool xp_object_add_go_symbols(xp_object *object);
// As xp_dso_find_source.
size_t xp_object_find_go_source(xp_object *object, uint64_t offset, xp_source_frame *frames,
                                size_t capacity);
