#pragma once
// Vendors' files hold hundreds of entries, of which a command uses a few. An outline says where
// each entry lies and what it has under some keys, so that only the few need to be decoded.
#include <stddef.h>

#include "xperf/output.h"

typedef struct xp_json_outline {
    const char *text;
    size_t size;
    // A JSON list with an object for each entry: its keys, and "@start" and "@size" in the text.
    // The entries are the objects in a list that is the document, or one of the document's values.
    xp_output summary;
} xp_json_outline;

// NULL if the file cannot be read, or is not a well-formed object or list.
xp_json_outline *xp_json_outline_new(const char *path, const char **keys, size_t key_count);
void xp_json_outline_free(xp_json_outline *outline);
