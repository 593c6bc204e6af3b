#pragma once
// Files held open while a recording runs, because they may be deleted, or vanish with their mount
// namespace, before their names are read. A NULL set holds nothing. Any thread may call.

#include "xperf/symbols.h"

xp_held_files *xp_held_new(void);
void xp_held_free(xp_held_files *held);
// Holds the file behind an executable mapping that a process has just made. For memory with no
// file that is the folder of its perf map, which may be written as late as its exit.
void xp_held_add(xp_held_files *held, int32_t pid, const char *path, const xp_build_id *id);
// The files of a process that has already ended are looked for as its forebears see them.
void xp_held_note_fork(xp_held_files *held, int32_t pid, int32_t parent);

// A path, which the caller frees, to version `index` of the file; NULL past the last.
char *xp_held_file(xp_held_files *held, const char *path, size_t index);
// A path to the process's perf map, or NULL.
char *xp_held_perf_map(xp_held_files *held, int32_t pid);
// The user that a process with generated code ran as, or -1.
int64_t xp_held_user(xp_held_files *held, int32_t pid);
