#include "capture/flight_log.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/sort.h"
#include "capture/flight_needs.h"
#include "capture/records.h"
#include "perfdata/format.h"
#include "symbols/held.h"

// Pruning reads all the kept samples, so it waits for growth in proportion to them. When it is only
// to let go of ended processes' files, it takes at most a small share of the time.
enum { LEAST_GROWTH = 1 << 20, SAMPLE_BYTES_PER_GROWTH = 8, REST_PER_WORK = 100 };
static const uint64_t LEAST_REST_NS = 1000000000;

struct xp_flight_log {
    xp_output records;
    xp_map time_offsets; // by a counter's id: how far before a record's end its time lies
    size_t pruned_size, sample_bytes; // as of the last pruning
    // The latest time in the log after this round, and after each of the two before it.
    uint64_t latest[3];
    bool has_exits;
    uint64_t work_began_at; // in the CPU time of the recorder's thread
    uint64_t rests_until;
    struct { // the samples that have been shown
        xp_flight_event *items;
        size_t count, capacity, bytes;
    } events;
};

xp_flight_log *xp_flight_log_new(const xp_recorded_counter *counters, size_t count) {
    xp_flight_log *log = xp_alloc(1, sizeof *log);
    xp_output_init(&log->records, -1);
    for (size_t i = 0; i < count; i++) {
        uint64_t from_time = counters[i].sample_type & XP_SAMPLE_ID_FIELDS & ~PERF_SAMPLE_TID;
        xp_map_ensure(&log->time_offsets, counters[i].id)->number =
            sizeof(uint64_t) * __builtin_popcountll(from_time);
    }
    return log;
}

void xp_flight_log_free(xp_flight_log *log) {
    if (!log)
        return;
    xp_output_deinit(&log->records);
    xp_map_deinit(&log->time_offsets);
    free(log->events.items);
    free(log);
}

static uint64_t time_of_record(const xp_flight_log *log, const struct perf_event_header *record) {
    const char *end = (const char *)record + record->size;
    const xp_map_entry *offset = xp_map_find(&log->time_offsets, ((const uint64_t *)end)[-1]);
    return offset ? *(const uint64_t *)(end - offset->number) : log->latest[0];
}

// The pid of the process whose first thread it is the exit of; else 0.
static int32_t exit_in(const struct perf_event_header *record) {
    const xp_task_body *task = (const void *)(record + 1);
    return record->type == PERF_RECORD_EXIT && task->pid == task->tid ? (int32_t)task->pid : 0;
}

size_t xp_flight_log_take(xp_flight_log *log, char *records, size_t size) {
    memmove(log->latest + 1, log->latest, sizeof log->latest - sizeof *log->latest);
    size_t kept = 0;
    for (size_t at = 0, length; at < size; at += length) {
        const struct perf_event_header *record = (const void *)(records + at);
        length = record->size;
        if (record->type == PERF_RECORD_SAMPLE) {
            memmove(records + kept, record, length);
            kept += length;
            continue;
        }
        xp_put(&log->records, record, length);
        uint64_t time = time_of_record(log, record);
        log->latest[0] = time > log->latest[0] ? time : log->latest[0];
        log->has_exits |= exit_in(record) != 0;
    }
    return kept;
}

bool xp_flight_log_wants_pruning(const xp_flight_log *log) {
    size_t growth = LEAST_GROWTH + log->sample_bytes / SAMPLE_BYTES_PER_GROWTH;
    return log->records.size > 2 * log->pruned_size + growth ||
           (log->has_exits && xp_monotonic_ns() > log->rests_until);
}

static void begin_work(xp_flight_log *log) {
    if (!log->work_began_at)
        log->work_began_at = xp_thread_cpu_ns();
}

void xp_flight_log_show_samples(xp_flight_log *log, const char *records, size_t size) {
    enum { START_AT = sizeof(struct perf_event_header) + sizeof(uint64_t) };
    begin_work(log);
    log->events.bytes += size;
    for (size_t at = 0; at < size;) {
        const struct perf_event_header *record = (const void *)(records + at);
        const xp_sample_start *sample = (const void *)(records + at + START_AT);
        if (record->type == PERF_RECORD_SAMPLE && record->size >= START_AT + sizeof *sample)
            *XP_APPEND(log->events) =
                (xp_flight_event){sample->time, .pid = sample->pid, .tid = sample->tid};
        at += record->size;
    }
}

static uint64_t time_of_event(const void *event) {
    return ((const xp_flight_event *)event)->time;
}

void xp_flight_log_prune(xp_flight_log *log, xp_held_files *held) {
    begin_work(log);
    for (size_t at = 0; at < log->records.size;) {
        const struct perf_event_header *record = (const void *)(log->records.bytes + at);
        *XP_APPEND(log->events) = (xp_flight_event){time_of_record(log, record), .record = record};
        at += record->size;
    }
    size_t count = log->events.count;
    XP_AUTOFREE xp_flight_event *events =
        xp_sorted_by(log->events.items, count, sizeof *events, time_of_event);
    log->sample_bytes = log->events.bytes;
    memset(&log->events, 0, sizeof log->events);
    if (count)
        xp_mark_needed_records(events, count, log->latest[2], log->sample_bytes + LEAST_GROWTH);

    xp_output needed = {.fd = -1};
    log->has_exits = false;
    for (size_t i = 0; i < count; i++) {
        const struct perf_event_header *record = events[i].record;
        int32_t ended = record ? exit_in(record) : 0;
        if (record && events[i].is_needed) {
            xp_put(&needed, record, record->size);
            log->has_exits |= ended != 0;
        } else if (ended) {
            xp_held_note_exit(held, ended);
        }
    }
    xp_output_deinit(&log->records);
    log->records = needed;
    log->pruned_size = needed.size;
    uint64_t rest = (xp_thread_cpu_ns() - log->work_began_at) * REST_PER_WORK;
    log->rests_until = xp_monotonic_ns() + (rest > LEAST_REST_NS ? rest : LEAST_REST_NS);
    log->work_began_at = 0;
}

void xp_flight_log_drain(xp_flight_log *log, xp_held_files *held, xp_output *records) {
    for (size_t at = 0; at < log->records.size;) {
        const struct perf_event_header *record = (const void *)(log->records.bytes + at);
        if (exit_in(record))
            xp_held_note_exit(held, exit_in(record));
        xp_put(records, record, record->size);
        at += record->size;
    }
    log->records.size = log->pruned_size = 0;
    log->has_exits = false;
}
