#pragma once
// Reads of a binary that may be changing. Unlike an xp_elf they map nothing, so they cannot fault.

#include <sys/stat.h>

#include "xperf/symbols.h"

// False unless it is ELF. The size of the id is 0 if it has none.
bool xp_elf_read_build_id(const char *path, xp_build_id *id);

// Copies a binary into memory, with holes in place of its data, and returns the copy's descriptor.
// Gives -1 if it is not ELF, no longer has that `status`, or would take more than `most` bytes.
int xp_elf_copy(const char *path, const struct stat *status, uint64_t most, uint64_t *size);
