#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "xperf/symbols.h"

// Facts about the binaries of this machine. Each build-id call returns false, and a size of 0,
// where there is none.
bool xp_build_id_of_file(const char *path, xp_build_id *id);
// Only if the file there is still the one that was mapped.
bool xp_build_id_of_inode(const char *path, uint64_t inode, xp_build_id *id);
bool xp_build_id_of_kernel(xp_build_id *id);
// `name` as in /proc/modules.
bool xp_build_id_of_module(const char *name, xp_build_id *id);
bool xp_build_id_of_vdso(xp_build_id *id);
bool xp_build_id_equal(const xp_build_id *a, const xp_build_id *b);
