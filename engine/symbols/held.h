#pragma once
// Files held open while a recording runs, because they may be deleted, or vanish with their mount
// namespace, before their names are read.

#include "xperf/symbols.h"

xp_held_files *xp_held_new(void);
void xp_held_free(xp_held_files *held);
// Holds a file that a process has just mapped.
void xp_held_add_file(xp_held_files *held, int32_t pid, const char *path);
// Holds the folder of a process's perf map, which may be written as late as its exit.
void xp_held_add_perf_map(xp_held_files *held, int32_t pid);

// A path, which the caller frees, to version `index` of the file; NULL past the last.
char *xp_held_file(const xp_held_files *held, const char *path, size_t index);
// A path to the process's perf map, or NULL.
char *xp_held_perf_map(const xp_held_files *held, int32_t pid);
