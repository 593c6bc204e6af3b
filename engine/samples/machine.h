#pragma once
// What is known of the recorded machine: its threads, its mappings and its objects.

#include "samples/threads.h"
#include "xperf/recording.h"

typedef struct xp_mapped_jitdump {
    xp_dso *dso;
    uint64_t mapped_at;
} xp_mapped_jitdump;

typedef struct xp_machine {
    xp_threads threads;
    xp_space *kernel;
    xp_symbols *symbols;
    xp_dso *unknown, *kernel_dso;
    xp_dso *merged;  // an object whose places are all one, or NULL
    bool merges_all; // so are every other object's
    xp_interner strings;
    xp_interner listed_paths; // those in the table of build-ids
    struct {
        xp_build_id *items; // by the id of the path
        size_t count, capacity;
    } build_ids;
    const char *kernel_path; // as the table of build-ids has it, or NULL
    xp_map cgroups;          // string ids of paths
    xp_map jitdumps;         // by pid: an xp_mapped_jitdump
    struct {
        uint64_t wall, moment; // one instant on both clocks, or zeros
    } clock;
    uint64_t recorded_at; // as in xp_symbol_options
    bool is_64_bit;
    bool skips_runtime_frames; // for a reader that only wants to know which binaries' code was seen
    uint64_t version;          // counts the changes, from 1
    int64_t overwork;          // what laying mappings has cost beyond their allowance
} xp_machine;
