#pragma once
// Shared storage for records: a piece of a file, or of the heap. Whoever has records in a block
// holds it, and its memory goes back when the last holder lets go. Only the pieces in use are
// mapped, so a file can be larger than the address space that xperf is allowed.

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/error.h"

enum { XP_BLOCK_SIZE = 1 << 20 };

typedef struct xp_file_part {
    int fd;
    uint64_t offset, size;
} xp_file_part;

typedef struct xp_block {
    uint8_t *bytes;    // NULL while it is set aside
    xp_file_part part; // on the heap, `fd` is negative
    atomic_uint holders;
    bool pinned;
    pthread_mutex_t pinning;
    atomic_size_t *held_bytes; // the sum over all of one reader's blocks
} xp_block;

// Maps a part that is not empty. The caller is the first holder.
xp_error *xp_block_map(xp_file_part part, atomic_size_t *held_bytes, xp_block **block);
// Unmaps a piece of a file, unless it has been pinned.
void xp_block_set_aside(xp_block *block);
// Brings `bytes` back if need be, and keeps them where they are from now on.
void xp_block_pin(xp_block *block);
// Takes NULL too.
void xp_block_release(xp_block *block);

static inline xp_block *xp_block_hold(xp_block *block) {
    atomic_fetch_add(&block->holders, 1);
    return block;
}

static inline bool xp_block_is_on_heap(const xp_block *block) {
    return block->part.fd < 0;
}

// The unread bytes of a block.
typedef struct xp_span {
    xp_block *block;
    uint8_t *at, *end;
} xp_span;

// Makes room on the heap for at least `size` bytes after `end`, and returns how much there is.
size_t xp_span_reserve(xp_span *span, size_t size, atomic_size_t *held_bytes);
// Copies bytes to a span on the heap that has nothing unread, and leaves it so.
uint8_t *xp_span_copy(xp_span *span, const uint8_t *bytes, size_t size, atomic_size_t *held_bytes);
