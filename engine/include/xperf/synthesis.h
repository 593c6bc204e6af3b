#pragma once
#include "xperf/writer.h"

// Records for what already exists when a recording starts, which the kernel will not announce.

// The build-ids of the kernel, its modules and the vDSO. Call it before the writer begins.
void xp_synthesise_build_ids(xp_writer *writer, bool with_kernel);
// Where the kernel, its modules and BPF programs lie. False if their addresses are hidden from this
// user.
bool xp_synthesise_kernel(xp_writer *writer);
// The names of the processes' threads, and their executable maps; with `data_maps`, all maps.
// Returns the number of processes whose maps this user may not read.
size_t xp_synthesise_processes(xp_writer *writer, const int *pids, size_t count, bool data_maps);
void xp_synthesise_name(xp_writer *writer, int pid, int tid, const char *name);
// The cgroups under a mount point.
void xp_synthesise_cgroups(xp_writer *writer, const char *root);
