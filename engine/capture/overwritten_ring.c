#include "capture/overwritten_ring.h"

#include <linux/perf_event.h>

static void copy_span(xp_output *records, xp_ring_span span) {
    xp_output_write(records, span.bytes[0], span.sizes[0]);
    xp_output_write(records, span.bytes[1], span.sizes[1]);
}

static size_t record_size(const xp_output *records, size_t at) {
    return ((const struct perf_event_header *)(records->bytes + at))->size;
}

// How much of a ring's copy is whole. A write that began before the pause may still have been
// landing on the oldest records, so room for two of those is left out.
static size_t intact_size(const xp_output *newest_first, size_t ring_size) {
    size_t at = 0;
    for (size_t size, largest = 0; at < newest_first->size; at += size) {
        size = record_size(newest_first, at);
        largest = size > largest ? size : largest;
        if (!size || size % 8 || at + size > newest_first->size ||
            (at && at + size + 2 * largest > ring_size))
            break;
    }
    return at;
}

bool xp_take_snapshot(xp_ring *ring, xp_output *records) {
    xp_output newest_first;
    xp_output_init(&newest_first, -1);
    copy_span(&newest_first, xp_ring_pause(ring));
    xp_ring_resume(ring);
    size_t intact = intact_size(&newest_first, ring->size);
    char *end = xp_output_room(records, intact) + intact;
    for (size_t at = 0, size; at < intact; at += size) {
        size = record_size(&newest_first, at);
        end -= size;
        memcpy(end, newest_first.bytes + at, size);
    }
    records->size += intact;
    bool after_gap = intact < newest_first.size || intact == ring->size;
    xp_output_deinit(&newest_first);
    return after_gap;
}

void xp_glance_at_ring(const xp_ring *ring, xp_output *newest_first) {
    uint64_t head = xp_ring_head(ring);
    copy_span(newest_first, xp_ring_newest(ring, head));
    uint64_t overwritten = head - xp_ring_head(ring);
    newest_first->size =
        overwritten < ring->size ? intact_size(newest_first, ring->size - overwritten) : 0;
}
