#pragma once
// Shared storage for records: a piece of a mapped file, or of the heap. Whoever keeps pointers into
// a block holds it, and its memory goes back when the last holder lets go.

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { XP_BLOCK_SIZE = 1 << 20 };

typedef struct xp_block {
    atomic_uint holders;
    bool mapped;
    uint8_t *bytes;
    size_t size;
    atomic_size_t *held_bytes; // the sum over all of one reader's blocks
} xp_block;

// With NULL bytes, on the heap. The caller is the first holder.
xp_block *xp_block_new(const uint8_t *mapped_bytes, size_t size, atomic_size_t *held_bytes);
// Gives a mapped block's pages back; they return when they are touched.
void xp_block_evict(const xp_block *block);
// Takes NULL too.
void xp_block_release(xp_block *block);

static inline xp_block *xp_block_hold(xp_block *block) {
    atomic_fetch_add(&block->holders, 1);
    return block;
}

// The unread bytes of a block.
typedef struct xp_span {
    xp_block *block;
    uint8_t *at, *end;
} xp_span;

// Makes room on the heap for at least `size` bytes after `end`, and returns how much there is.
size_t xp_span_reserve(xp_span *span, size_t size, atomic_size_t *held_bytes);
