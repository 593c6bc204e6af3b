#pragma once
// Vendors' files hold hundreds of entries, of which a command uses a few. An outline says where
// each entry lies and what it has under some keys, so that only the few need to be decoded.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct xp_json_span {
    uint32_t start, size; // size 0 and not plain: there is no such key
    bool plain;           // the inside of a string with no escapes; otherwise JSON
} xp_json_span;

typedef struct xp_json_outline {
    const char *text;
    size_t size;
    // For each entry its own span, then one for each key. The entries are the objects in a list
    // that is the document, or one of the document's values.
    xp_json_span *items;
    size_t count, capacity;
} xp_json_outline;

// NULL if the file cannot be read, or is not a well-formed object or list.
xp_json_outline *xp_json_outline_new(const char *path, const char **keys, size_t key_count);
void xp_json_outline_free(xp_json_outline *outline);
