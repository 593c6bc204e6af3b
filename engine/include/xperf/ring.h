#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/error.h"

// The buffer in which the kernel leaves a counter's records. A zeroed ring is not mapped.
typedef struct xp_ring {
    int fd; // stays the caller's
    void *control;
    uint8_t *data;
    uint64_t size;     // of the data; a power of two
    uint64_t position; // of the first byte not yet handed out
    uint8_t *joined;   // a copy of the record that wraps around the end
} xp_ring;

// Whole records, in at most two pieces.
typedef struct xp_ring_span {
    const uint8_t *bytes[2];
    size_t sizes[2];
} xp_ring_span;

// `pages` is a power of two. With `overwrite`, for `write_backward` counters, the kernel never
// waits for the reader.
xp_error *xp_ring_map(xp_ring *ring, int fd, size_t pages, bool overwrite);
void xp_ring_unmap(xp_ring *ring);

// The next record, from its perf_event_header on, valid until the next call; NULL if there is none.
const void *xp_ring_next(xp_ring *ring);
// The same, but the earlier records stay in the ring.
const void *xp_ring_peek(xp_ring *ring);

// Every record peeked at since the last release, valid until the next.
xp_ring_span xp_ring_take(xp_ring *ring);
// True if the ring had become so full that the kernel may have dropped a record.
bool xp_ring_release(xp_ring *ring);

// For an overwritten ring: stops the kernel's writes, and gives the records that it has not given
// before, newest first, valid until the ring resumes. In a full ring the oldest are damaged.
xp_ring_span xp_ring_pause(xp_ring *ring);
void xp_ring_resume(xp_ring *ring);
// What xp_ring_pause would give with the kernel at `head`. The kernel writes on over its oldest
// bytes.
xp_ring_span xp_ring_newest(const xp_ring *ring, uint64_t head);
uint64_t xp_ring_head(const xp_ring *ring);
