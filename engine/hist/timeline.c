// Each worker packs its samples into a stream of its own. It gets them in stretches that are in
// time order, and reading merges those.
#include "hist/timeline.h"

#include "base/parallel.h"
#include "base/varint.h"
#include "hist/rows.h"

typedef struct stretch {
    size_t at, end;      // in its worker's bytes
    xp_timed_row sample; // the latest that was written or read
    unsigned worker;
} stretch;

typedef struct stretches {
    stretch *items;
    size_t count, capacity;
} stretches;

typedef struct __attribute__((aligned(64))) stream {
    xp_output bytes;
    stretches begun; // each with its first sample, which is not in the bytes
    xp_timed_row last;
    uint32_t *merged_rows; // NULL if the worker's rows are the whole hist's
} stream;

struct xp_timeline {
    stream streams[XP_MAX_WORKERS];
    bool is_being_read;
    stretches waiting; // latest first
    stretches heap;    // those that reading has reached, earliest first
};

xp_timeline *xp_timeline_new(void) {
    xp_timeline *self = aligned_alloc(_Alignof(xp_timeline), sizeof *self);
    if (!self)
        xp_out_of_memory();
    *self = (xp_timeline){0};
    for (unsigned i = 0; i < XP_MAX_WORKERS; i++)
        xp_output_init(&self->streams[i].bytes, -1);
    return self;
}

static void free_samples(xp_timeline *self) {
    for (stream *own = self->streams; own < self->streams + XP_MAX_WORKERS; own++) {
        xp_output_deinit(&own->bytes);
        free(own->begun.items);
        free(own->merged_rows);
        *own = (stream){.bytes.fd = -1};
    }
}

void xp_timeline_free(xp_timeline *self) {
    free_samples(self);
    free(self->waiting.items);
    free(self->heap.items);
    free(self);
}

// A weight is written only where it changes, which the row's lowest bit says.
void xp_timeline_add(xp_timeline *self, unsigned worker, xp_timed_row sample) {
    stream *own = &self->streams[worker];
    if (!own->begun.count || sample.time < own->last.time) {
        *XP_APPEND(own->begun) = (stretch){own->bytes.size, 0, sample, worker};
    } else {
        bool changes = sample.weight != own->last.weight;
        xp_put_varint(&own->bytes, sample.time - own->last.time);
        xp_put_varint(&own->bytes, (uint64_t)sample.row << 1 | changes);
        if (changes)
            xp_put_varint(&own->bytes, sample.weight);
    }
    own->last = sample;
}

void xp_timeline_merged(xp_timeline *self, unsigned worker, const xp_hist *share, xp_hist *whole) {
    uint32_t *rows = xp_alloc(share->count + 1ULL, sizeof *rows);
    for (uint32_t row = 0; row < share->count; row++)
        rows[row] = xp_hist_row(whole, xp_hist_keys(share, row));
    free(self->streams[worker].merged_rows);
    self->streams[worker].merged_rows = rows;
}

static int latest_first(const void *a, const void *b) {
    return XP_COMPARE(((const stretch *)b)->sample.time, ((const stretch *)a)->sample.time);
}

static void start_reading(xp_timeline *self) {
    for (stream *own = self->streams; own < self->streams + XP_MAX_WORKERS; own++) {
        for (size_t i = 0; i < own->begun.count; i++) {
            stretch *added = XP_APPEND(self->waiting);
            *added = own->begun.items[i];
            added->end = i + 1 < own->begun.count ? own->begun.items[i + 1].at : own->bytes.size;
        }
    }
    if (self->waiting.count)
        qsort(self->waiting.items, self->waiting.count, sizeof(stretch), latest_first);
    self->is_being_read = true;
}

static void push(stretches *heap, stretch added) {
    size_t at = heap->count;
    *XP_APPEND(*heap) = added;
    for (; at && added.sample.time < heap->items[(at - 1) / 2].sample.time; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = added;
}

static void replace_first(stretches *heap, stretch moved) {
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        const stretch *children = &heap->items[child];
        child += child + 1 < heap->count && children[1].sample.time < children[0].sample.time;
        if (moved.sample.time <= heap->items[child].sample.time)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = moved;
}

static void step(const stream *own, stretch *of) {
    const char *at = own->bytes.bytes + of->at;
    of->sample.time += xp_take_varint(&at);
    uint64_t code = xp_take_varint(&at);
    of->sample.row = code >> 1;
    if (code & 1)
        of->sample.weight = xp_take_varint(&at);
    of->at = at - own->bytes.bytes;
}

bool xp_timeline_next(xp_timeline *self, xp_timed_row *sample) {
    if (!self->is_being_read)
        start_reading(self);
    stretches *waiting = &self->waiting, *heap = &self->heap;
    while (waiting->count && (!heap->count || waiting->items[waiting->count - 1].sample.time <
                                                  heap->items->sample.time))
        push(heap, waiting->items[--waiting->count]);
    if (!heap->count) {
        free_samples(self);
        return false;
    }
    stretch first = heap->items[0];
    const stream *own = &self->streams[first.worker];
    *sample = first.sample;
    if (own->merged_rows)
        sample->row = own->merged_rows[sample->row];
    if (first.at < first.end)
        step(own, &first);
    else
        first = heap->items[--heap->count];
    replace_first(heap, first);
    return true;
}
