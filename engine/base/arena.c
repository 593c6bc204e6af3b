#include "base/arena.h"

#include <string.h>

#include "base/memory.h"

enum { FIRST_BLOCK = 1 << 10, LARGEST_BLOCK = 8 << 20 };

struct xp_arena_block {
    struct xp_arena_block *older;
    size_t size;
    char bytes[];
};

void *xp_arena_alloc(xp_arena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    struct xp_arena_block *block = arena->newest;
    if (!block || size > block->size - arena->used) {
        size_t room = !block ? FIRST_BLOCK : block->size * 2;
        room = room > LARGEST_BLOCK ? LARGEST_BLOCK : room;
        room = room < size ? size : room;
        block = xp_alloc(1, sizeof *block + room);
        block->older = arena->newest;
        block->size = room;
        *arena = (xp_arena){block, 0};
    }
    arena->used += size;
    return block->bytes + arena->used - size;
}

char *xp_arena_copy(xp_arena *arena, const void *bytes, size_t size) {
    char *copy = xp_arena_alloc(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

void xp_arena_deinit(xp_arena *arena) {
    while (arena->newest) {
        struct xp_arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
