#include "capture/stack_rings.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/parallel.h"
#include "capture/captured_stack.h"

enum {
    RINGS_FOR_A_THREAD = 8,
    ENOUGH_BYTES = 4 << 20, // that a thread has copied: the recorder is asked to take them
    MOST_BYTES = 32 << 20,  // beyond this, copies are dropped
};

typedef struct stack_ring {
    xp_ring ring;
    int cpu;
    uint64_t last_time; // of the last copy that was kept
    bool in_gap;
} stack_ring;

// One thread and its rings.
typedef struct drain {
    xp_stack_rings *owner;
    xp_background thread;
    pthread_mutex_t lock;
    stack_ring rings[RINGS_FOR_A_THREAD];
    size_t ring_count;
    xp_stack_copy *first, **end;
    size_t bytes;
} drain;

struct xp_stack_rings {
    const xp_sample_layouts *layouts;
    struct {
        drain **items;
        size_t count, capacity;
    } drains;
    int stop_fd, enough_fd;
};

// How a sample of a BPF program's output begins.
typedef struct __attribute__((packed)) output_sample {
    struct perf_event_header header;
    uint64_t id;
    int32_t pid, tid;
    uint64_t time;
    uint32_t size;
} output_sample;

xp_stack_rings *xp_stack_rings_new(const xp_sample_layouts *layouts) {
    xp_stack_rings *rings = xp_alloc(1, sizeof *rings);
    rings->layouts = layouts;
    rings->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    rings->enough_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return rings;
}

void xp_stack_copies_free(xp_stack_copy *first) {
    for (xp_stack_copy *next; first; first = next) {
        next = first->next;
        free(first);
    }
}

void xp_stack_rings_free(xp_stack_rings *rings) {
    eventfd_write(rings->stop_fd, 1);
    for (size_t i = 0; i < rings->drains.count; i++) {
        drain *each = rings->drains.items[i];
        xp_background_wait(&each->thread);
        for (size_t j = 0; j < each->ring_count; j++)
            xp_ring_unmap(&each->rings[j].ring);
        xp_stack_copies_free(each->first);
        free(each);
    }
    close(rings->stop_fd);
    close(rings->enough_fd);
    free(rings->drains.items);
    free(rings);
}

xp_error *xp_stack_rings_add(xp_stack_rings *rings, int fd, size_t pages, int cpu) {
    stack_ring added = {.cpu = cpu};
    xp_error *error = xp_ring_map(&added.ring, fd, pages, false);
    if (error)
        return error;
    drain *last = rings->drains.count ? rings->drains.items[rings->drains.count - 1] : NULL;
    if (!last || last->ring_count == RINGS_FOR_A_THREAD) {
        last = *XP_APPEND(rings->drains) = xp_alloc(1, sizeof *last);
        *last = (drain){.owner = rings, .lock = XP_BRIEF_LOCK, .end = &last->first};
    }
    last->rings[last->ring_count++] = added;
    return NULL;
}

int xp_stack_rings_fd(const xp_stack_rings *rings) {
    return rings->enough_fd;
}

static xp_stack_copy *append(drain *self, stack_ring *from, xp_stack_copy_kind kind, size_t size) {
    xp_stack_copy *copy = xp_resize(NULL, 1, sizeof *copy + size);
    *copy = (xp_stack_copy){.time = from->last_time, .cpu = from->cpu, .size = size, .kind = kind};
    *self->end = copy;
    self->end = &copy->next;
    self->bytes += sizeof *copy + size;
    from->in_gap = kind == XP_COPY_GAP;
    return copy;
}

static void note_gap(drain *self, stack_ring *from) {
    if (!from->in_gap)
        append(self, from, XP_COPY_GAP, 0);
}

// The kernel leaves room for the largest stack in every sample. The copy leaves out what is unused.
static void copy_twin(drain *self, stack_ring *from, const uint8_t *record) {
    xp_sample sample = xp_decode_sample(xp_layout_of(self->owner->layouts, record, true), record);
    uint64_t room = sample.user_stack ? xp_load64(sample.user_stack - 8) : 0;
    uint64_t kept = room ? (sample.user_stack_size & ~7) + 8 : 0;
    size_t unused = kept < room ? room - kept : 0;
    size_t head = unused ? sample.user_stack - record + kept : sample.size;
    from->last_time = sample.time;
    xp_stack_copy *copy = append(self, from, XP_COPY_TWIN, sample.size - unused);
    copy->filled = room && sample.user_stack_size == room;
    memcpy(copy->bytes, record, head);
    memcpy(copy->bytes + head, record + head + unused, copy->size - head);
    ((struct perf_event_header *)copy->bytes)->size = copy->size;
    if (unused)
        memcpy(copy->bytes + head - kept - 8, &kept, sizeof kept);
}

static void copy_piece(drain *self, stack_ring *from, const output_sample *output) {
    uint64_t sample_time =
        xp_load64((const char *)(output + 1) + offsetof(xp_captured_piece, sample_time));
    from->last_time = sample_time ? sample_time : output->time;
    xp_stack_copy *copy = append(self, from, XP_COPY_PIECE, output->size);
    copy->tid = output->tid;
    memcpy(copy->bytes, output + 1, output->size);
}

static bool is_twins(const xp_sample_layouts *layouts, const output_sample *sample) {
    return layouts->identified ? xp_map_find(&layouts->events, sample->id) != NULL
                               : layouts->items[0].given.has_twin;
}

// Needs the lock.
static void empty_ring(drain *self, stack_ring *from) {
    bool was_full = false;
    for (const struct perf_event_header *record; (record = xp_ring_peek(&from->ring));) {
        bool is_sample = record->type == PERF_RECORD_SAMPLE;
        if (record->type == PERF_RECORD_LOST || (is_sample && self->bytes > MOST_BYTES))
            note_gap(self, from);
        else if (is_sample && is_twins(self->owner->layouts, (const output_sample *)record))
            copy_twin(self, from, (const uint8_t *)record);
        else if (is_sample)
            copy_piece(self, from, (const output_sample *)record);
        was_full |= xp_ring_release(&from->ring);
    }
    // The kernel reports a loss only with the ring's next record, which may never come.
    if (was_full)
        note_gap(self, from);
}

// Since Linux 6.12, a thread that asks for short turns on its CPU gets them sooner.
static void ask_for_short_turns(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attr = {0};
    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) != 0 || attr.policy != SCHED_OTHER)
        return;
    attr.runtime_ns = 300000;
    syscall(SYS_sched_setattr, 0, &attr, 0);
}

static void *keep_emptying(void *context) {
    drain *self = context;
    struct pollfd polled[1 + RINGS_FOR_A_THREAD] = {{self->owner->stop_fd, POLLIN, 0}};
    for (size_t i = 0; i < self->ring_count; i++)
        polled[1 + i] = (struct pollfd){self->rings[i].ring.fd, POLLIN, 0};
    ask_for_short_turns();
    while (poll(polled, 1 + self->ring_count, -1) >= 0 && !polled[0].revents) {
        XP_HOLD(&self->lock);
        for (size_t i = 0; i < self->ring_count; i++)
            if (polled[1 + i].revents)
                empty_ring(self, &self->rings[i]);
        if (self->bytes > ENOUGH_BYTES)
            eventfd_write(self->owner->enough_fd, 1);
    }
    return NULL;
}

// Without its thread, a ring is still emptied in each of the recorder's rounds.
void xp_stack_rings_start(xp_stack_rings *rings) {
    for (size_t i = 0; i < rings->drains.count; i++)
        if (!rings->drains.items[i]->thread.running)
            xp_background_try(&rings->drains.items[i]->thread, keep_emptying,
                              rings->drains.items[i]);
}

xp_stack_copy *xp_stack_rings_take(xp_stack_rings *rings) {
    xp_stack_copy *first = NULL, **end = &first;
    eventfd_read(rings->enough_fd, &(eventfd_t){0});
    for (size_t i = 0; i < rings->drains.count; i++) {
        drain *each = rings->drains.items[i];
        XP_HOLD(&each->lock);
        each->bytes = 0;
        for (size_t j = 0; j < each->ring_count; j++)
            empty_ring(each, &each->rings[j]);
        *end = each->first;
        end = each->first ? each->end : end;
        each->first = NULL;
        each->end = &each->first;
        each->bytes = 0;
    }
    return first;
}
