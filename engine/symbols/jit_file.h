#pragma once
// The files in which a JIT names its code. Calls on an object need its lock.

#include "symbols/object.h"

// Opens the object's perf map or jitdump. These lie where anyone may write, so this fails, with -1,
// unless the owner is one to trust and it is not an earlier process's.
int xp_open_jit_file(xp_object *object);

struct xp_jitdump {
    xp_ranges loads; // by address
    struct {
        const xp_range **items;
        size_t count, capacity;
    } history;
    xp_map code_of_index;
    uint64_t opened_at, latest; // by the dump's clock
    bool swapped, untimed;
};

void xp_jitdump_add(xp_object *object, uint64_t start, uint64_t size, uint64_t since,
                    uint64_t code);
// A JIT may buffer its dump, so that a recorder sees samples before the code that they fell in.
// This marks for storing all the code that ever lay at a sampled address.
void xp_jitdump_keep_late_code(xp_object *object);
void xp_jitdump_free(xp_jitdump *dump);

// Reads the object's perf map or jitdump: once, or in a live session whatever has been added.
void xp_object_read_jit_file(xp_object *object);
// For when its process will write no more.
void xp_object_read_jit_file_to_end(xp_object *object);
// When the object's process began at the earliest, in ns since 1970; or 0.
uint64_t xp_jit_process_start(const xp_object *object);
// Each goes on from `jit_read`. If a map `may_grow`, a last line with no end is left for later.
void xp_read_perf_map(xp_object *object, int fd, bool may_grow);
void xp_read_jitdump(xp_object *object, int fd);
