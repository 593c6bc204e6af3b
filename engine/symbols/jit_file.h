#pragma once
// The files in which a JIT names its code. Calls on an object need its lock.

#include "symbols/object.h"

// The number by which a live process knows itself, in its innermost pid namespace.
int32_t xp_inner_pid(int32_t pid);
// Opens the file that is `path` to us or `path_inside` to the object's process. These files lie
// where anyone may write, so this fails, with -1, unless the owner is one to trust.
int xp_open_jit_file(xp_object *object, const char *path, const char *path_inside);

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

// Each reads what the process has added since the last call.
void xp_object_read_perf_map(xp_object *object);
void xp_object_read_jitdump(xp_object *object);
