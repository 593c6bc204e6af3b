#include "xperf/feed.h"

#include "base/memory.h"
#include "perfdata/decode.h"
#include "perfdata/format.h"

struct xp_feed {
    xp_feed_field field;
    const xp_trace_field *trace_field;
    bool by_thread;
    xp_header header; // describes the rings' records
    xp_map positions; // in `parts`, from 1
    struct {
        xp_feed_part *items;
        size_t count, capacity;
    } parts;
    xp_feed_totals totals;
};

xp_feed *xp_feed_new(xp_feed_field field, const xp_trace_field *trace_field, bool by_thread) {
    xp_feed *feed = xp_alloc(1, sizeof *feed);
    *feed = (xp_feed){.field = field, .trace_field = trace_field, .by_thread = by_thread};
    return feed;
}

void xp_feed_clear(xp_feed *feed) {
    for (size_t i = 0; i < feed->parts.count; i++)
        xp_stats_free(feed->parts.items[i].stats);
    feed->parts.count = 0;
    xp_map_deinit(&feed->positions);
    feed->positions = (xp_map){0};
}

void xp_feed_free(xp_feed *feed) {
    xp_feed_clear(feed);
    xp_header_deinit(&feed->header);
    free(feed->parts.items);
    free(feed);
}

static bool value_of(const xp_feed *feed, const xp_sample *sample, double *value) {
    uint64_t bits[] = {0, sample->period, sample->weight1, sample->weight2, sample->weight3};
    bool traced = feed->field == XP_FEED_TRACE;
    if (traced && !xp_trace_field_number(feed->trace_field, sample->raw, sample->raw_size, bits))
        return false;
    *value = traced && feed->trace_field->is_signed ? (double)(int64_t)bits[0]
                                                    : (double)bits[feed->field];
    return true;
}

static void add(xp_feed *feed, const xp_sample *sample) {
    double value;
    feed->totals.samples++;
    feed->totals.periods += sample->period;
    if (!value_of(feed, sample, &value))
        return;
    uint64_t key = (uint64_t)(feed->by_thread ? sample->tid : 0) << 32 | (uint32_t)sample->cpu;
    xp_map_entry *position = xp_map_ensure(&feed->positions, key);
    if (!position->number) {
        *XP_APPEND(feed->parts) = (xp_feed_part){.pid = sample->pid,
                                                 .tid = sample->tid,
                                                 .cpu = sample->cpu,
                                                 .comm = 0,
                                                 .latest = 0,
                                                 .stats = xp_stats_new()};
        position->number = feed->parts.count;
    }
    xp_feed_part *part = &feed->parts.items[position->number - 1];
    part->comm = sample->comm;
    part->latest = sample->time;
    xp_stats_add(part->stats, value);
}

void xp_feed_add_rows(xp_feed *feed, const xp_sample *rows, size_t count, uint32_t event) {
    for (size_t i = 0; i < count; i++)
        if (rows[i].type == PERF_RECORD_SAMPLE && rows[i].event == event)
            add(feed, &rows[i]);
}

static void describe(xp_feed *feed, const xp_attr *attr) {
    xp_attr sized = *attr;
    sized.size = sizeof sized;
    xp_error_free(xp_header_read_record(&feed->header, XP_RECORD_ATTR,
                                        xp_cursor_over(&sized, sizeof sized, false)));
}

void xp_feed_drain(xp_feed *feed, xp_ring *ring, const xp_attr *attr) {
    if (!feed->header.recording.event_count)
        describe(feed, attr);
    // One ringful at most, so that a busy target cannot keep the caller here.
    uint64_t start = ring->position;
    for (const uint8_t *record;
         ring->position - start < ring->size && (record = xp_ring_next(ring));) {
        xp_sample sample;
        if (xp_record_type(record) == PERF_RECORD_LOST)
            feed->totals.lost += xp_load64(record + 16);
        else if (xp_record_type(record) == PERF_RECORD_SAMPLE &&
                 xp_decode(&feed->header, record, &sample))
            add(feed, &sample);
    }
    xp_ring_release(ring);
}

static int compare_parts(const void *left, const void *right) {
    const xp_feed_part *a = left, *b = right;
    return XP_COMPARE(a->latest, b->latest);
}

const xp_feed_part *xp_feed_parts(xp_feed *feed, size_t *count) {
    *count = feed->parts.count;
    if (*count)
        qsort(feed->parts.items, *count, sizeof *feed->parts.items, compare_parts);
    return feed->parts.items;
}

const xp_feed_totals *xp_feed_totals_so_far(const xp_feed *feed) {
    return &feed->totals;
}
