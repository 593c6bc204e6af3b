#pragma once
// What the files of this folder share: the private side of a dso, and of the set of them.

#include <stdatomic.h>

#include "base/cursor.h"
#include "base/intern.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "symbols/elf_file.h"
#include "symbols/ranges.h"
#include "symbols/table.h"

typedef struct xp_dwarf xp_dwarf;
typedef struct xp_jitdump xp_jitdump;

// The source positions of one part of what is stored of an object, and the strings that they use.
typedef struct xp_stored_part {
    xp_cursor sources; // those not yet in `source_at`
    const char *strings;
    size_t strings_size;
} xp_stored_part;

// What the recording itself says of an object. It is asked before any file is.
typedef struct xp_stored {
    xp_ranges symbols, bounds;
    xp_segments segments;
    xp_map origins; // by symbol
    struct {
        xp_stored_part *items;
        size_t count, capacity;
    } parts;
    size_t indexed_parts;
    xp_map source_at; // by offset: where its entry lies in the chunks, and above that its part
    const char *problem;
} xp_stored;

// What a recorder has still to store of an object.
typedef struct xp_unstored {
    xp_map places; // offsets
    // What has been sent ahead, in case the recorder is killed.
    size_t sent_places, sent_rule_uses;
    xp_map sent_symbols;
} xp_unstored;

typedef struct xp_object {
    xp_dso dso;
    xp_symbols *owner;
    // The object that reads the binary: itself, or the same build in the shared set. Take its lock
    // after this one's, never before.
    struct xp_object *reader;
    xp_background prefetch;
    atomic_bool prefetched;
    xp_stored *stored;
    xp_unstored unstored;
    bool is_sampled; // a live session has a place in it

    // Guards all that follows, but for the tables, which never change once `loaded` is set.
    pthread_mutex_t lock;
    bool opened;
    xp_elf *binary; // NULL if only its debug file was found
    xp_elf *debug, *debugdata;
    bool sought_debug;
    unsigned askers;     // how many XP_ASK scopes the thread with the lock is in
    uint64_t checked_at; // when those files were last seen to be unchanged
    struct xp_retired_files *retired;
    xp_segments segments;

    atomic_bool loaded;
    xp_symbol_table table, stubs;
    xp_symbol_table bounds; // it needs the lock, since it is loaded and named on demand
    bool sought_bounds, is_stripped;
    const char *source_files; // the strings that the table's `source_file` offsets refer to
    char *text;               // the listing that the table's names point into

    xp_dwarf *dwarf;
    struct Dwarf_CFI_s *frames;
    struct xp_go_table *go;
    bool sought_dwarf, sought_frames, sought_go;
    xp_interner rules;
    xp_map rule_at; // from an offset to one more than its rule's id, or 0

    xp_ranges *ranges;    // generated code
    uint64_t jit_read;    // how far its perf map or jitdump has been read
    uint64_t jit_read_at; // and when
    bool jit_is_complete; // its process will add no more
    xp_jitdump *jitdump;
    xp_interner runtime_functions; // each one's name and file

    xp_map names, origins; // by symbol
    xp_index namesakes;    // the table's entries by raw name
    xp_interner strings, labels;
    const char *problem;
} xp_object;

struct xp_symbols {
    xp_symbol_options options;
    const char *cache; // perf's build-id cache
    atomic_bool closing, server_has_stalled;

    pthread_mutex_t lock;
    struct {
        xp_object **items;
        size_t count, capacity;
    } objects;
    xp_index index;
    xp_interner strings;
    xp_object *_Atomic kernel;

    uint8_t *stored; // the chunks that the recording carries
    size_t stored_size;
    xp_index stored_index; // where each object's chunks begin

    // The kernel and its modules share one reading of the running kernel's, or the user's,
    // kallsyms.
    pthread_mutex_t listing_lock;
    char *kernel_listing; // until the kernel takes it
    char *module_listing; // a copy of the lines that belong to modules
};

static inline xp_object *xp_reader_of(xp_dso *dso) {
    return ((xp_object *)dso)->reader;
}

bool xp_same_identity(const xp_dso_identity *a, const xp_dso_identity *b);
uint64_t xp_hash_identity(const xp_dso_identity *identity);

xp_object *xp_object_enter(xp_object *object);
void xp_object_leave(xp_object **object);
// Holds an object's lock to the end of the scope, for a question that may read its files. The
// outermost such scope first gives up files that have been rewritten, so they are looked for again.
#define XP_ASK(object)                                                                             \
    XP_CLEANUP(xp_object_leave) __attribute__((unused)) xp_object *asked = xp_object_enter(object)

// Every function below needs the object's lock.

// Records why names are missing. The first reason stands.
void xp_object_complain(xp_object *object, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
// The interned readable form of a raw name, or the name itself.
const char *xp_object_demangle(xp_object *object, const char *raw_name);

// locate.c
// Opens the path, which it frees, if the file there has this build-id.
xp_elf *xp_open_build(char *path, const xp_build_id *id);
// Finds the binary that was recorded and reads its segments.
void xp_object_open(xp_object *object);
// The binary's separate debug file, or NULL.
xp_elf *xp_object_debug_file(xp_object *object);
xp_elf *xp_object_debug_by_build_id(xp_object *object, const xp_build_id *id);
// The path of a member of perf's build-id cache, which the caller frees.
char *xp_object_cache_path(const xp_object *object, const char *member);
// Whether the recording says it was made under the kernel release that is running.
bool xp_symbols_same_release(const xp_symbols *symbols);

// open_files.c
bool xp_object_is_rewritten(const xp_object *object);
// Nothing may point into them any more.
void xp_object_close_files(xp_object *object);

// bounds.c
void xp_object_load_bounds(xp_object *object);
// The caller frees it.
char *xp_name_by_address(const xp_dso_identity *identity, uint64_t address);

// kernel.c
void xp_object_load_kernel(xp_object *object);
void xp_object_load_module(xp_object *object);

// stored_read.c
void xp_object_restore(xp_object *object);
// Needs the lock of the object's reader, whose strings it gives.
size_t xp_stored_source(xp_object *object, uint64_t offset, xp_source_frame *frames,
                        size_t capacity);
void xp_stored_free(xp_stored *stored);

// dso.c
void xp_object_load(xp_object *object);
// Frees the symbols of a file. Nothing may point to them; they are read again if need be.
void xp_object_unload(xp_object *object);
// Reads all the names that the object's files have now, before those go out of reach.
void xp_object_load_while_in_reach(xp_object *object);
void xp_object_load_elf(xp_object *object);
// From the best tables that an opened object has, leaving `table` unfinished.
void xp_object_add_elf_symbols(xp_object *object);
