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
};

// Makes objects created from now on answer from what the file carries, if it carries anything.
void xp_symbols_restore(xp_symbols *symbols, int fd);

// Marks a place as one to store, with its source position or without.
void xp_dso_keep(xp_dso *dso, uint64_t offset, bool with_source);
// Whether the source positions of an object come from the system's store of debug files, which
// is slow to unpack and can be had again by build-id.
bool xp_dso_has_packaged_source(xp_dso *dso);
// Appends the marked places, and every unwind rule used so far, to a file or a pipe's records.
xp_error *xp_symbols_store(xp_symbols *symbols, int fd, bool in_records);

// stored_section.c, for the two halves.
xp_error *xp_stored_append(int fd, const xp_output *chunks, bool in_records);
// Returns the size of the chunks, which the caller frees; 0 if the file has none that are sound.
size_t xp_stored_unpack(int fd, uint8_t **chunks);

// Numbers are little-endian.
static inline xp_cursor xp_stored_cursor(const void *bytes, size_t size) {
    return xp_cursor_over(bytes, size, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

static inline void xp_stored_put(xp_output *out, uint64_t value, size_t size) {
    uint64_t little = htole64(value);
    xp_put(out, &little, size);
}
