// One round of the recorder: from the rings, through the screen, to the writer.
#include <unistd.h>

#include "capture/mapped_files.h"
#include "capture/overwritten_ring.h"
#include "capture/recorder.h"
#include "capture/records.h"
#include "perfdata/format.h"
#include "perfdata/writer.h"
#include "symbols/held.h"

enum { MAX_READING_WORDS = 2048 };

static void copy_span(xp_output *round, xp_ring_span span) {
    xp_output_write(round, span.bytes[0], span.sizes[0]);
    xp_output_write(round, span.bytes[1], span.sizes[1]);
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
        } else if (header->type == PERF_RECORD_MMAP2 && !recorder->flight_log) {
            xp_list_mapped_file(recorder->writer, (const void *)(header + 1), header->misc);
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

static void pass_to_unwinding(xp_recorder *recorder, int cpu) {
    if (!recorder->unwinding)
        return;
    xp_unwinding_add(recorder->unwinding, recorder->round.bytes, recorder->round.size, cpu);
    recorder->round.size = 0;
}

static void empty_stand_ins(xp_recorder *recorder) {
    int cpu;
    for (size_t i = 0; xp_stand_ins_take(recorder->stand_ins, i, &recorder->round, &cpu); i++)
        pass_to_unwinding(recorder, cpu);
    xp_stand_ins_end_round(recorder->stand_ins);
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
            xp_recorder_complete_mappings(recorder, round->bytes + start, round->size - start);
            each->full_since = full_since(recorder, start, each->ring.size);
            if (recorder->stand_ins && round->size > start)
                round->size = start + xp_stand_ins_filter(recorder->stand_ins, round->bytes + start,
                                                          round->size - start);
        } else if (snapshot) {
            after_gap = xp_take_snapshot(&each->ring, round);
        }
        pass_to_unwinding(recorder, each->cpu);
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

static void show_kept_samples(xp_recorder *recorder) {
    XP_CLEANUP(xp_output_deinit) xp_output copy = {.fd = -1};
    XP_CLEANUP(xp_map_deinit) xp_map shown_cpus = {0};
    for (size_t i = 0; i < recorder->rings.count; i++) {
        const xp_recorder_ring *each = &recorder->rings.items[i];
        if (each->overwrite) {
            copy.size = 0;
            xp_glance_at_ring(&each->ring, &copy);
            xp_flight_log_show_samples(recorder->flight_log, copy.bytes, copy.size);
        } else if (recorder->unwinding && !xp_map_ensure(&shown_cpus, each->cpu)->number++) {
            size_t size;
            const char *samples = xp_unwinding_newest(recorder->unwinding, each->cpu, &size);
            xp_flight_log_show_samples(recorder->flight_log, samples, size);
        }
    }
}

// Leaves the round empty, unless it is a snapshot.
static void pass_through_flight_log(xp_recorder *recorder, bool snapshot) {
    xp_flight_log *log = recorder->flight_log;
    xp_output *round = &recorder->round;
    round->size = xp_flight_log_take(log, round->bytes, round->size);
    if (snapshot) {
        xp_flight_log_show_samples(log, round->bytes, round->size);
        xp_flight_log_prune(log, recorder->writer->held);
        // The log goes first, for readers that take the records as they come.
        xp_output samples = *round;
        xp_output_init(round, -1);
        xp_flight_log_drain(log, recorder->writer->held, round);
        for (size_t at = 0; at < round->size;) {
            const struct perf_event_header *header = (const void *)(round->bytes + at);
            if (header->type == PERF_RECORD_MMAP2)
                xp_list_mapped_file(recorder->writer, (const void *)(header + 1), header->misc);
            at += header->size;
        }
        xp_output_write(round, samples.bytes, samples.size);
        xp_output_deinit(&samples);
    } else if (xp_flight_log_wants_pruning(log)) {
        show_kept_samples(recorder);
        xp_flight_log_prune(log, recorder->writer->held);
    }
}

// A reader releases records one mark after they came, so a mark follows when things go quiet. For a
// pipe the marks go on, and show when its reader has gone.
static bool wants_mark(xp_recorder *recorder) {
    recorder->idle_rounds = recorder->round.size ? 0 : recorder->idle_rounds + 1;
    return recorder->idle_rounds <= 1 || xp_writer_is_pipe(recorder->writer) ||
           xp_writer_has_queued_names(recorder->writer);
}

xp_error *xp_recorder_write_round(xp_recorder *recorder, bool snapshot) {
    xp_output *round = &recorder->round;
    round->size = 0;
    if (recorder->wall)
        xp_wall_collect(recorder->wall, snapshot);
    empty_rings(recorder, snapshot);
    if (recorder->stand_ins)
        empty_stand_ins(recorder);
    if (recorder->unwinding)
        take_unwound(recorder, snapshot);
    round->size = xp_screen_apply(&recorder->screen, round->bytes, round->size);
    if (recorder->wall)
        xp_wall_finish_round(recorder->wall, round, snapshot);
    take_stock(recorder);
    if (recorder->flight_log)
        pass_through_flight_log(recorder, snapshot);
    xp_writer *writer = recorder->writer;
    if (recorder->unwinding)
        xp_unwinding_put_names(recorder->unwinding, writer, snapshot);
    xp_error *error = xp_writer_put_bulk(writer, round->bytes, round->size);
    if (!recorder->flight_log)
        announce_losses(recorder);
    if (!error && wants_mark(recorder)) {
        xp_writer_put_round_mark(writer);
        error = xp_writer_flush(writer);
    }
    xp_held_end_round(writer->held, xp_writer_size(writer), !recorder->flight_log);
    return error;
}

void xp_recorder_settle_losses(xp_recorder *recorder) {
    uint64_t id = 0, lost = read_losses(recorder, &id);
    if (lost <= recorder->totals.lost)
        return;
    uint64_t body[] = {id, lost - recorder->totals.lost};
    xp_writer_put(recorder->writer, PERF_RECORD_LOST, 0, body, sizeof body);
    recorder->totals.lost = lost;
}
