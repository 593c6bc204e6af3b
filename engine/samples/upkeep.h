#pragma once
// A session that reads a recording while it is made may show names much later, when the binaries
// have changed or gone. So it reads their names as samples reach them, and then lets them go.

#include "samples/catalog.h"

typedef struct xp_upkeep {
    xp_held_files *held; // the recorder's, or NULL
    bool expects_symbols;
    size_t locations_seen;
    uint64_t swept_at;
    // Called for a sampled object just before its file is let go; may be NULL.
    void (*before_release)(void *context, xp_dso *dso);
    void *context;
} xp_upkeep;

// For when all that has been taken in so far has been dealt with, and no worker is running.
void xp_keep_up(xp_upkeep *upkeep, const xp_catalog *catalog, xp_symbols *symbols,
                uint64_t bytes_read);
