// One round of the recorder: from the rings, through the screen, to the writer.
#include <unistd.h>

#include "capture/recorder.h"
#include "capture/records.h"
#include "perfdata/format.h"
#include "perfdata/writer.h"

enum { MAX_READING_WORDS = 2048 };

static void copy_span(xp_output *round, xp_ring_span span) {
    xp_output_write(round, span.bytes[0], span.sizes[0]);
    xp_output_write(round, span.bytes[1], span.sizes[1]);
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

// Puts the oldest record first, so that readers need not know of overwritten rings. True if
// older ones are missing.
static bool take_snapshot(xp_ring *ring, xp_output *round) {
    xp_output newest_first;
    xp_output_init(&newest_first, -1);
    copy_span(&newest_first, xp_ring_pause(ring));
    xp_ring_resume(ring);
    size_t intact = intact_size(&newest_first, ring->size);
    char *end = xp_output_room(round, intact) + intact;
    for (size_t at = 0, size; at < intact; at += size) {
        size = record_size(&newest_first, at);
        end -= size;
        memcpy(end, newest_first.bytes + at, size);
    }
    round->size += intact;
    bool after_gap = intact < newest_first.size || intact == ring->size;
    xp_output_deinit(&newest_first);
    return after_gap;
}

static uint64_t time_of(const xp_recorder *recorder, const struct perf_event_header *sample) {
    const uint64_t *body = (const uint64_t *)(sample + 1);
    return ((const xp_sample_start *)(body + recorder->options.identified))->time;
}

// The time of the last sample in a ring's copy, if the ring may have had no room for the next.
static uint64_t full_since(const xp_recorder *recorder, size_t start, size_t ring_size) {
    const xp_output *round = &recorder->round;
    size_t room = ring_size - (round->size - start), largest = 0;
    uint64_t time = 0;
    for (size_t at = start; room <= UINT16_MAX && at < round->size;) {
        const struct perf_event_header *header = (const void *)(round->bytes + at);
        time = header->type == PERF_RECORD_SAMPLE ? time_of(recorder, header) : time;
        largest = header->size > largest ? header->size : largest;
        at += header->size;
    }
    return room <= 2 * largest ? time : 0;
}

static uint64_t read_losses(const xp_recorder *recorder, uint64_t *id) {
    uint64_t lost = 0, words[MAX_READING_WORDS];
    for (size_t i = 0; i < recorder->counters.count; i++) {
        const xp_recorded_counter *counter = &recorder->counters.items[i];
        if (!counter->lost_index || read(counter->fd, words, sizeof words) <= 0)
            continue;
        lost += words[counter->lost_index];
        *id = words[counter->lost_index] ? counter->first_id : *id;
    }
    return lost;
}

// The kernel reports a loss with the ring's next record, by when a task may have gone on to another
// CPU. So one record of each loss is reported where it began, and taken off the kernel's report.
static void announce_losses(xp_recorder *recorder) {
    uint64_t lost = 0, id = 0;
    for (size_t i = 0; i < recorder->rings.count; i++) {
        uint64_t since = recorder->rings.items[i].full_since;
        lost = since && !lost ? read_losses(recorder, &id) : lost;
        if (!since || lost <= recorder->totals.lost)
            continue;
        xp_writer_put_loss(recorder->writer, id, 1, since + 1);
        recorder->announced++;
        recorder->totals.lost++;
    }
}

static void take_stock(xp_recorder *recorder) {
    const xp_output *round = &recorder->round;
    uint64_t first = recorder->sample_times[0], last = recorder->sample_times[1];
    for (size_t at = 0; at < round->size;) {
        const struct perf_event_header *header = (const void *)(round->bytes + at);
        at += header->size;
        if (header->type == PERF_RECORD_SAMPLE) {
            uint64_t time = time_of(recorder, header);
            first = !first || time < first ? time : first;
            last = time > last ? time : last;
            recorder->totals.samples++;
        } else if (header->type == PERF_RECORD_LOST) {
            uint64_t *count = (uint64_t *)(round->bytes + at - header->size) + 2;
            uint64_t known = *count < recorder->announced ? *count : recorder->announced;
            recorder->announced -= known;
            *count -= known;
            recorder->totals.lost += *count;
        } else if (header->type == PERF_RECORD_THROTTLE) {
            recorder->totals.throttles++;
        }
    }
    recorder->sample_times[0] = first;
    recorder->sample_times[1] = last;
}

// For what one ring has added to the round since `start`.
static void rewrite_readings(xp_recorder *recorder, size_t start, bool after_gap) {
    xp_output *round = &recorder->round;
    if (round->size > start)
        xp_readings_rewrite(&recorder->readings, round->bytes + start, round->size - start,
                            after_gap);
}

// Copying first frees the rings at once, however long the rest takes.
static void empty_rings(xp_recorder *recorder, bool snapshot) {
    xp_output *round = &recorder->round;
    for (size_t i = 0; i < recorder->rings.count; i++) {
        xp_recorder_ring *each = &recorder->rings.items[i];
        size_t start = round->size;
        bool after_gap = false;
        if (!each->overwrite) {
            copy_span(round, xp_ring_take(&each->ring));
            recorder->totals.overflowed |= xp_ring_release(&each->ring);
            each->full_since = full_since(recorder, start, each->ring.size);
        } else if (snapshot) {
            after_gap = take_snapshot(&each->ring, round);
        }
        if (recorder->unwinding) {
            xp_unwinding_add(recorder->unwinding, round->bytes, round->size, each->cpu);
            round->size = 0;
        }
        rewrite_readings(recorder, start, after_gap);
    }
}

static void take_unwound(xp_recorder *recorder, bool snapshot) {
    xp_output *round = &recorder->round;
    xp_unwinding_take(recorder->unwinding, snapshot, round);
    rewrite_readings(recorder, 0, false);
    for (size_t i = 0; snapshot && i < recorder->rings.count; i++) {
        size_t start = round->size;
        bool after_gap =
            xp_unwinding_take_newest(recorder->unwinding, recorder->rings.items[i].cpu, round);
        rewrite_readings(recorder, start, after_gap);
    }
}

// Whether samples are written only at a snapshot.
static bool keeps_newest(const xp_recorder *recorder) {
    return recorder->rings.items[0].overwrite ||
           (recorder->unwinding && xp_unwinding_keeps_newest(recorder->unwinding));
}

xp_error *xp_recorder_write_round(xp_recorder *recorder, bool snapshot) {
    xp_output *round = &recorder->round;
    round->size = 0;
    empty_rings(recorder, snapshot);
    if (recorder->unwinding)
        take_unwound(recorder, snapshot);
    if (recorder->options.follows_tasks)
        xp_screen_track(&recorder->screen, round->bytes, round->size);
    round->size = xp_screen_apply(&recorder->screen, round->bytes, round->size);
    take_stock(recorder);
    xp_error *error = xp_writer_put_bulk(recorder->writer, round->bytes, round->size);
    if (!keeps_newest(recorder))
        announce_losses(recorder);
    // A round would let readers pass the times of the samples that a snapshot has yet to bring.
    // Idle rounds let a pipe's reader release what it holds, and show when it has gone.
    bool marked = (round->size || xp_writer_is_pipe(recorder->writer)) &&
                  (snapshot || !keeps_newest(recorder));
    if (marked)
        xp_writer_put(recorder->writer, XP_RECORD_FINISHED_ROUND, 0, NULL, 0);
    return error || !(marked || round->size) ? error : xp_writer_flush(recorder->writer);
}

void xp_recorder_settle_losses(xp_recorder *recorder) {
    uint64_t id = 0, lost = read_losses(recorder, &id);
    if (lost <= recorder->totals.lost)
        return;
    uint64_t body[] = {id, lost - recorder->totals.lost};
    xp_writer_put(recorder->writer, PERF_RECORD_LOST, 0, body, sizeof body);
    recorder->totals.lost = lost;
}
