#pragma once
// Many small objects with stable addresses, freed together. A zeroed arena is empty.

#include <stddef.h>

typedef struct xp_arena {
    struct xp_arena_block *newest;
    size_t used;
} xp_arena;

// Zero-filled and aligned to 8 bytes.
void *xp_arena_alloc(xp_arena *arena, size_t size) __attribute__((returns_nonnull));
// The copy is followed by a NUL.
char *xp_arena_copy(xp_arena *arena, const void *bytes, size_t size);
void xp_arena_deinit(xp_arena *arena);
