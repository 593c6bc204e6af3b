#include "xperf/ring.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

xp_error *xp_ring_map(xp_ring *ring, int fd, size_t pages, bool overwrite) {
    size_t page = getpagesize();
    int protection = overwrite ? PROT_READ : PROT_READ | PROT_WRITE;
    uint8_t *base = mmap(NULL, (pages + 1) * page, protection, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return xp_error_system(
            errno,
            errno == EPERM ? "cannot lock a buffer of %zu KiB; lower -m, or raise ulimit -l "
                             "or the sysctl kernel.perf_event_mlock_kb"
                           : "cannot map a buffer of %zu KiB; lower -m",
            pages * page / 1024);
    *ring = (xp_ring){.fd = fd, .control = base, .data = base + page, .size = pages * page};
    return NULL;
}

void xp_ring_unmap(xp_ring *ring) {
    if (ring->control)
        munmap(ring->control, ring->size + getpagesize());
    free(ring->joined);
    *ring = (xp_ring){0};
}

uint64_t xp_ring_head(const xp_ring *ring) {
    const struct perf_event_mmap_page *control = ring->control;
    return __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
}

static xp_ring_span span_at(const xp_ring *ring, uint64_t position, size_t size) {
    size_t offset = position & (ring->size - 1);
    size_t first = size < ring->size - offset ? size : ring->size - offset;
    return (xp_ring_span){{ring->data + offset, ring->data}, {first, size - first}};
}

// Records are aligned to 8 bytes, so a header never wraps.
static size_t record_size_at(const xp_ring *ring, uint64_t position) {
    return ((const struct perf_event_header *)(ring->data + (position & (ring->size - 1))))->size;
}

xp_ring_span xp_ring_take(xp_ring *ring) {
    uint64_t start = ((const struct perf_event_mmap_page *)ring->control)->data_tail;
    return span_at(ring, start, ring->position - start);
}

bool xp_ring_release(xp_ring *ring) {
    struct perf_event_mmap_page *control = ring->control;
    uint64_t start = __atomic_exchange_n(&control->data_tail, ring->position, __ATOMIC_SEQ_CST);
    return xp_ring_head(ring) - start + UINT16_MAX > ring->size;
}

const void *xp_ring_peek(xp_ring *ring) {
    if (ring->position == xp_ring_head(ring))
        return NULL;
    size_t size = record_size_at(ring, ring->position);
    xp_ring_span span = span_at(ring, ring->position, size);
    ring->position += size;
    if (!span.sizes[1])
        return span.bytes[0];
    ring->joined = xp_resize(ring->joined, size, 1);
    memcpy(mempcpy(ring->joined, span.bytes[0], span.sizes[0]), span.bytes[1], span.sizes[1]);
    return ring->joined;
}

const void *xp_ring_next(xp_ring *ring) {
    xp_ring_release(ring);
    return xp_ring_peek(ring);
}

xp_ring_span xp_ring_newest(const xp_ring *ring, uint64_t head) {
    uint64_t fresh = ring->position - head; // the head counts down
    return span_at(ring, head, fresh < ring->size ? fresh : ring->size);
}

xp_ring_span xp_ring_pause(xp_ring *ring) {
    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
    uint64_t head = xp_ring_head(ring);
    xp_ring_span newest = xp_ring_newest(ring, head);
    ring->position = head;
    return newest;
}

void xp_ring_resume(xp_ring *ring) {
    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
}
