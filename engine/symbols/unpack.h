#pragma once

#include "symbols/elf_file.h"

// An image of the DWARF sections that xperf reads, inflated. NULL if none is compressed, or if the
// file is of a kind that is left to libdw: damaged, or of another word size or byte order.
xp_elf *xp_elf_unpack_dwarf(const xp_elf *elf, bool *has_zstd);
