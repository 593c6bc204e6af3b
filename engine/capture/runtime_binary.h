#pragma once
// What a runtime module may ask of a binary.

#include "symbols/elf_file.h"
#include "xperf/runtimes.h"

struct xp_runtime_binary {
    xp_elf *elf;
    xp_segments segments;
};

// Looks only at the dynamic symbols, which is quick enough to do for every binary.
bool xp_elf_exports(const xp_elf *elf, const char *name);
