#pragma once
// What the files of this folder share: the private side of a dso, and of the set of them.

#include <stdatomic.h>

#include "base/intern.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "symbols/elf_file.h"
#include "symbols/ranges.h"
#include "symbols/table.h"

typedef struct xp_object {
    xp_dso dso;
    xp_symbols *owner;
    xp_background prefetch;
    atomic_bool prefetched;

    // Guards all that follows, but for the tables, which never change once `loaded` is set.
    pthread_mutex_t lock;
    bool opened;
    xp_elf *binary; // NULL if only its debug file was found
    xp_elf *debug, *debugdata;
    bool sought_debug;
    xp_segments segments;

    atomic_bool loaded;
    xp_symbol_table table, stubs;
    const char *source_files; // the strings that the table's `source_file` offsets refer to
    char *text;               // the listing that the table's names point into

    xp_ranges *ranges; // generated code
    int map_fd;        // a perf map, kept open while its process may add to it
    uint64_t map_read;

    xp_map names, origins; // by symbol
    xp_index namesakes;    // the table's entries by raw name
    xp_interner strings, labels;
    const char *problem;
} xp_object;

struct xp_symbols {
    xp_symbol_options options;
    const char *cache; // perf's build-id cache
    atomic_bool closing;

    pthread_mutex_t lock;
    struct {
        xp_object **items;
        size_t count, capacity;
    } objects;
    xp_index index;
    xp_interner strings;
    xp_object *_Atomic kernel;

    pthread_mutex_t modules_lock;
    char *module_listing; // the lines of kallsyms that belong to modules
};

static inline pthread_mutex_t *xp_lock(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void xp_unlock(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

// Holds a mutex to the end of the scope.
#define XP_HOLD(mutex)                                                                             \
    XP_CLEANUP(xp_unlock) __attribute__((unused)) pthread_mutex_t *held = xp_lock(mutex)

// Every function below needs the object's lock.

// Records why names are missing. The first reason stands.
void xp_object_complain(xp_object *object, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
// The interned readable form of a raw name, or the name itself.
const char *xp_object_demangle(xp_object *object, const char *raw_name);

// locate.c
// Finds the binary that was recorded and reads its segments.
void xp_object_open(xp_object *object);
// The binary's separate debug file, or NULL.
xp_elf *xp_object_debug_file(xp_object *object);
xp_elf *xp_object_debug_by_build_id(xp_object *object, const xp_build_id *id);
// The path of a member of perf's build-id cache, which the caller frees.
char *xp_object_cache_path(const xp_object *object, const char *member);
// Whether the recording says it was made under the kernel release that is running.
bool xp_symbols_same_release(const xp_symbols *symbols);

// kernel.c
void xp_object_load_kernel(xp_object *object);
void xp_object_load_module(xp_object *object);

// perf_map.c
// Reads the lines that the process has added since the last call.
void xp_object_read_perf_map(xp_object *object);

// dso.c
void xp_object_load_elf(xp_object *object);
