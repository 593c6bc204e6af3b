#pragma once
// The files in which a JIT names its code. Calls on an object need its lock.

#include "symbols/object.h"

// Opens the object's perf map or jitdump. These lie where anyone may write, so this fails, with -1,
// unless the owner is one to trust.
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
void xp_jitdump_free(xp_jitdump *dump);

// Reads the object's perf map or jitdump: once, or in a live session whatever has been added.
void xp_object_read_jit_file(xp_object *object);
// Each goes on from `jit_read`.
void xp_read_perf_map(xp_object *object, int fd);
void xp_read_jitdump(xp_object *object, int fd);
