#include "perfdata/block.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/mapped.h"
#include "base/memory.h"

static xp_block *new_block(uint8_t *bytes, xp_file_part part, atomic_size_t *held_bytes) {
    xp_block *block = xp_alloc(1, sizeof *block);
    *block = (xp_block){bytes, part, 1, false, PTHREAD_MUTEX_INITIALIZER, held_bytes};
    atomic_fetch_add(held_bytes, part.size);
    return block;
}

// A mapping starts at a page.
static size_t lead_of(xp_file_part part) {
    return part.offset % getpagesize();
}

static uint8_t *map(xp_file_part part) {
    size_t lead = lead_of(part);
    uint8_t *pages = xp_map_input(part.fd, part.offset - lead, lead + part.size, 0);
    if (!pages && errno == ENOMEM)
        xp_out_of_memory();
    return pages ? pages + lead : NULL;
}

static void unmap(xp_block *block) {
    if (block->bytes)
        xp_unmap_input(block->bytes - lead_of(block->part),
                       lead_of(block->part) + block->part.size);
    block->bytes = NULL;
}

xp_error *xp_block_map(xp_file_part part, atomic_size_t *held_bytes, xp_block **block) {
    uint8_t *bytes = map(part);
    if (!bytes)
        return xp_error_system(errno, "cannot map it");
    *block = new_block(bytes, part, held_bytes);
    return NULL;
}

void xp_block_set_aside(xp_block *block) {
    pthread_mutex_lock(&block->pinning);
    if (!block->pinned)
        unmap(block);
    pthread_mutex_unlock(&block->pinning);
}

void xp_block_pin(xp_block *block) {
    pthread_mutex_lock(&block->pinning);
    block->pinned = true;
    if (!block->bytes && !(block->bytes = map(block->part)))
        raise(SIGBUS); // as any other failure to read a mapped file does
    pthread_mutex_unlock(&block->pinning);
}

void xp_block_release(xp_block *block) {
    if (!block || atomic_fetch_sub(&block->holders, 1) > 1)
        return;
    atomic_fetch_sub(block->held_bytes, block->part.size);
    if (xp_block_is_on_heap(block))
        free(block->bytes);
    else
        unmap(block);
    free(block);
}

static size_t room_after(const xp_span *span) {
    return span->block->bytes + span->block->part.size - span->end;
}

size_t xp_span_reserve(xp_span *span, size_t size, atomic_size_t *held_bytes) {
    if (!span->block || room_after(span) < size) {
        size_t unread = span->end - span->at, needed = unread + size;
        xp_file_part part = {-1, 0, needed < XP_BLOCK_SIZE / 2 ? XP_BLOCK_SIZE : 2 * needed};
        xp_block *block = new_block(xp_resize(NULL, part.size, 1), part, held_bytes);
        if (unread)
            memcpy(block->bytes, span->at, unread);
        xp_block_release(span->block);
        *span = (xp_span){block, block->bytes, block->bytes + unread};
    }
    return room_after(span);
}

uint8_t *xp_span_copy(xp_span *span, const uint8_t *bytes, size_t size, atomic_size_t *held_bytes) {
    xp_span_reserve(span, size, held_bytes);
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a span with room has bytes
    uint8_t *copy = memcpy(span->end, bytes, size);
    span->at = span->end += size;
    return copy;
}
