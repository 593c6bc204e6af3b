#pragma once
// The names, unwind rules and source lines that a recording carries at its end, so that it needs
// no binaries. docs/stored-symbols.md defines the format, which every later release must read.

#include <endian.h>

#include "base/cursor.h"
#include "base/output.h"
#include "xperf/symbols.h"

enum {
    XP_CHUNK_OBJECT = 1,
    XP_CHUNK_STRINGS,
    XP_CHUNK_PROBLEM,
    XP_CHUNK_SEGMENTS,
    XP_CHUNK_SYMBOLS,
    XP_CHUNK_SOURCES,
    XP_CHUNK_RULES,
    XP_CHUNK_RULE_USES,
    XP_CHUNK_JIT_LOADS,
    XP_CHUNK_BOUNDS,
    XP_CHUNK_PROCESS_START,
};

// Makes objects created from now on answer from what the file carries, if it carries anything. For
// an unfinished file, `unfinished_from` is the offset of its first record; otherwise it is 0.
void xp_symbols_restore(xp_symbols *symbols, int fd, uint64_t unfinished_from);

// For a recorder. An object may be stored in several parts, and each call adds its own to `chunks`.

// Marks a place as one to store.
void xp_dso_keep(xp_dso *dso, uint64_t offset);
// Reads the names of the binaries that have such places, before those can change.
void xp_symbols_load_kept(xp_symbols *symbols);
// The names and unwind rules that are new since the last call, but no lines. They stay marked.
void xp_symbols_store_new_names(xp_symbols *symbols, xp_output *chunks);
// All that is marked in an object whose file is about to go out of reach.
void xp_dso_store_early(xp_dso *dso, xp_output *chunks);
// All that is still marked. Lines from the system's store of debug files are slow to unpack and can
// be had again by build-id, so they are optional.
void xp_symbols_store_rest(xp_symbols *symbols, bool with_packaged_lines, xp_output *chunks);

// stored_section.c

// Adds the chunks to `frames` as one zstd frame.
void xp_stored_compress(xp_output *frames, const xp_output *chunks);
// Ends a file, or a pipe's records, with the chunks.
xp_error *xp_stored_append(int fd, const xp_output *chunks, bool in_records);
// Both return the size of the chunks, which the caller frees; 0 if the file has none that are
// sound.
size_t xp_stored_unpack(int fd, uint8_t **chunks);
size_t xp_stored_unpack_early(int fd, uint64_t records_at, uint8_t **chunks);

// Numbers are little-endian.
static inline xp_cursor xp_stored_cursor(const void *bytes, size_t size) {
    return xp_cursor_over(bytes, size, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

static inline void xp_stored_put(xp_output *out, uint64_t value, size_t size) {
    uint64_t little = htole64(value);
    xp_put(out, &little, size);
}
