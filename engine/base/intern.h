#pragma once
// Gives each distinct byte string a dense id and one stable, NUL-terminated, 8-byte aligned copy.
// A zeroed interner is empty.

#include "base/arena.h"
#include "base/index.h"

typedef struct xp_interned {
    const char *bytes;
    size_t size;
} xp_interned;

typedef struct xp_interner {
    xp_interned *items;
    size_t count, capacity;
    xp_index index;
    xp_arena arena;
} xp_interner;

uint32_t xp_intern(xp_interner *interner, const void *bytes, size_t size);
// The same without adding. False if the bytes are not there.
bool xp_interner_find(const xp_interner *interner, const void *bytes, size_t size, uint32_t *id);
// The stable copy of a C string.
const char *xp_intern_string(xp_interner *interner, const char *text);
void xp_interner_deinit(xp_interner *interner);
