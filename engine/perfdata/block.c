#include "perfdata/block.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

xp_block *xp_block_new(const uint8_t *mapped_bytes, size_t size, atomic_size_t *held_bytes) {
    xp_block *block = xp_alloc(1, sizeof *block);
    uint8_t *bytes = mapped_bytes ? (uint8_t *)mapped_bytes : xp_resize(NULL, size, 1);
    *block = (xp_block){.holders = 1,
                        .mapped = mapped_bytes != NULL,
                        .bytes = bytes,
                        .size = size,
                        .held_bytes = held_bytes};
    atomic_fetch_add(held_bytes, size);
    return block;
}

void xp_block_evict(const xp_block *block) {
    if (!block->mapped)
        return;
    uintptr_t page = getpagesize(), start = (uintptr_t)block->bytes & -page;
    uintptr_t end = ((uintptr_t)block->bytes + block->size) & -page;
    madvise((void *)start, end - start, MADV_DONTNEED);
}

void xp_block_release(xp_block *block) {
    if (!block || atomic_fetch_sub(&block->holders, 1) > 1)
        return;
    atomic_fetch_sub(block->held_bytes, block->size);
    xp_block_evict(block);
    if (!block->mapped)
        free(block->bytes);
    free(block);
}

size_t xp_span_reserve(xp_span *span, size_t size, atomic_size_t *held_bytes) {
    if (!span->block || (size_t)(span->block->bytes + span->block->size - span->end) < size) {
        size_t unread = span->end - span->at, needed = unread + size;
        xp_block *block =
            xp_block_new(NULL, needed < XP_BLOCK_SIZE / 2 ? XP_BLOCK_SIZE : 2 * needed, held_bytes);
        if (unread)
            memcpy(block->bytes, span->at, unread);
        xp_block_release(span->block);
        *span = (xp_span){block, block->bytes, block->bytes + unread};
    }
    return span->block->bytes + span->block->size - span->end;
}
