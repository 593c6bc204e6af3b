#pragma once
// Files held open while a recording runs, because they may be deleted, or vanish with their mount
// namespace, before their names are read.

#include "xperf/symbols.h"

// A path, which the caller frees, to a file that a live process has mapped but that has since
// been deleted or replaced; or NULL.
char *xp_deleted_file(int32_t pid, const char *path);

xp_held_files *xp_held_new(void);
void xp_held_free(xp_held_files *held);
// Holds the file behind an executable mapping that a process has just made. For memory with no
// file that is the folder of its perf map, which may be written as late as its exit.
void xp_held_add(xp_held_files *held, int32_t pid, const char *path);

// A path, which the caller frees, to version `index` of the file; NULL past the last.
char *xp_held_file(const xp_held_files *held, const char *path, size_t index);
// A path to the process's perf map, or NULL.
char *xp_held_perf_map(const xp_held_files *held, int32_t pid);
// The user that a process with generated code ran as, or -1.
int64_t xp_held_user(const xp_held_files *held, int32_t pid);
