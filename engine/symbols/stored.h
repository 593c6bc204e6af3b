#pragma once
// The names, unwind rules and source lines that a recording carries at its end, so that it needs
// no binaries. docs/stored-symbols.md defines the format, which every later release must read.

#include "base/intern.h"
#include "base/map.h"
#include "symbols/table.h"
#include "xperf/error.h"

#define XP_STORED_MAGIC "XPERFSYM"
enum { XP_STORED_VERSION = 1, XP_STORED_FOOTER = 24 };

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
// Appends the marked places, and every unwind rule used so far, to the file.
xp_error *xp_symbols_store(xp_symbols *symbols, int fd);
