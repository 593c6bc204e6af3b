#include "samples/window.h"

#include "base/clock.h"
#include "base/memory.h"
#include "perfdata/format.h"

enum {
    WINDOW_BYTES = 6 << 20,
    RUN_BYTES = 128 << 10, // small enough to share a window evenly among threads
    PATIENCE_NS = 25000000,
};

// A stream with no rounds has to be held whole to be ordered; past this it is ordered in parts.
static const size_t max_buffered = (size_t)1 << 30;

static bool is_change(uint32_t type) {
    uint32_t changes = 1 << PERF_RECORD_MMAP | 1 << PERF_RECORD_MMAP2 | 1 << PERF_RECORD_COMM |
                       1 << PERF_RECORD_FORK | 1 << PERF_RECORD_EXIT | 1 << PERF_RECORD_KSYMBOL |
                       1 << PERF_RECORD_CGROUP;
    return type < 32 ? changes >> type & 1 : type == XP_RECORD_BUILD_ID;
}

// Without times on every kind of record, the order of the file is the only one there is.
static bool is_ordered_by_time(const xp_header *header) {
    return header->recording.event_count && header->offsets->other_time;
}

// A folder's files each have their own rounds, and a deferred chain may come any number later.
static bool trusts_rounds(const xp_reader *reader) {
    return !reader->folder && !reader->header.defers_chains;
}

static void note_other(xp_indexer *indexer, const uint8_t *record, uint32_t type) {
    xp_cursor body = xp_record_body(record);
    if (type == PERF_RECORD_LOST) {
        xp_cursor_u64(&body);
        indexer->lost_records += xp_cursor_u64(&body);
    } else if (type == PERF_RECORD_LOST_SAMPLES) {
        indexer->lost_samples += xp_cursor_u64(&body);
    } else if (type == XP_RECORD_CALLCHAIN_DEFERRED) {
        xp_deferred_add(&indexer->deferred, record);
    } else if (!is_ordered_by_time(&indexer->reader.header)) {
        indexer->window.horizon += is_change(type);
    } else if (type == XP_RECORD_FINISHED_ROUND && trusts_rounds(&indexer->reader)) {
        // Every buffer has been emptied since the round before, so nothing older is still to come.
        if (indexer->latest_at_last_round > indexer->window.horizon)
            indexer->window.horizon = indexer->latest_at_last_round;
        indexer->latest_at_last_round = indexer->latest;
    }
}

static xp_run start_run(xp_indexer *indexer, const uint8_t *record, xp_block *block,
                        uint64_t moment, bool timed) {
    uint32_t at = record - block->bytes;
    return (xp_run){.first = moment,
                    .sequence = indexer->sequence++,
                    .last = moment,
                    .block = xp_block_hold(block),
                    .at = at,
                    .end = at + xp_record_size(record),
                    .timed = timed};
}

static void note_time(xp_indexer *indexer, uint64_t time, bool of_sample) {
    xp_session_totals *totals = &indexer->totals;
    indexer->latest = time > indexer->latest ? time : indexer->latest;
    totals->start_time = time - 1 < totals->start_time - 1 ? time : totals->start_time;
    if (of_sample) {
        totals->first_time = time - 1 < totals->first_time - 1 ? time : totals->first_time;
        totals->last_time = time > totals->last_time ? time : totals->last_time;
    }
}

// Returns the run that the record now ends.
static xp_run *add_record(xp_indexer *indexer, const uint8_t *record, xp_block *block) {
    const xp_header *header = &indexer->reader.header;
    xp_window *window = &indexer->window;
    uint32_t type = xp_record_type(record), size = xp_record_size(record);
    uint64_t time = type < XP_RECORD_ATTR ? xp_record_time(header, record) : 0;
    if (time)
        note_time(indexer, time, type == PERF_RECORD_SAMPLE);
    bool timed = time && is_ordered_by_time(header);
    uint64_t moment = timed ? time : window->horizon;
    if (is_change(type)) {
        const uint8_t *copy =
            xp_span_copy(&indexer->copies, record, size, &indexer->reader.input.held_bytes);
        *XP_APPEND(window->changes) =
            start_run(indexer, copy, indexer->copies.block, moment, timed);
    }

    xp_run *run = window->runs.count ? &window->runs.items[window->runs.count - 1] : NULL;
    if (!run || run->block != block || block->bytes + run->end != record || run->timed != timed ||
        (timed ? moment < run->last : moment != run->last) || run->end - run->at > RUN_BYTES / 2) {
        run = XP_APPEND(window->runs);
        *run = start_run(indexer, record, block, moment, timed);
    } else {
        run->last = moment;
        run->end += size;
    }
    return run;
}

static inline void count_by_event(const xp_indexer *indexer, const uint8_t *sample) {
    int event = xp_header_event_of(&indexer->reader.header, sample, xp_record_size(sample), true);
    if (event != XP_NO_EVENT)
        indexer->samples_by_event[event]++;
}

// Most records are samples that follow another in time, and these only lengthen its run.
// Returns how many bytes of them there were.
static size_t add_following_samples(xp_indexer *indexer, xp_run *run) {
    const xp_header *header = &indexer->reader.header;
    xp_span *span = indexer->reader.fast;
    size_t time_at = header->offsets->sample_time, least = time_at + 8, count = 0;
    if (!header->times_align || !time_at || span->at != run->block->bytes + run->end)
        return 0;
    uint8_t *at = span->at, *end = span->end - at > RUN_BYTES ? at + RUN_BYTES : span->end;
    uint64_t last = run->last;
    for (; (size_t)(end - at) >= least && xp_record_type(at) == PERF_RECORD_SAMPLE; count++) {
        size_t size = xp_record_size(at);
        uint64_t time = xp_load64(at + time_at);
        if (size < least || size > (size_t)(end - at) || time < last || time == UINT64_MAX)
            break;
        xp_prefetch_records(at, size);
        if (indexer->samples_by_event)
            count_by_event(indexer, at);
        last = time;
        at += size;
    }
    size_t bytes = at - span->at;
    span->at = at;
    run->end += bytes;
    note_time(indexer, run->last = last, true);
    indexer->totals.records[PERF_RECORD_SAMPLE] += count;
    return bytes;
}

// Returns how many bytes it took in, which may be more than the record's.
static size_t index_record(xp_indexer *indexer, const uint8_t *record, xp_block *block) {
    uint32_t type = xp_record_type(record), size = xp_record_size(record);
    indexer->totals.records[type < XP_RECORD_TYPES ? type : XP_RECORD_TYPES - 1]++;
    xp_prefetch_records(record, size);
    if (type != PERF_RECORD_SAMPLE)
        note_other(indexer, record, type);
    else if (indexer->samples_by_event)
        count_by_event(indexer, record);
    if (type == XP_RECORD_COMPRESSED || type == XP_RECORD_COMPRESSED2)
        return size;
    xp_run *run = add_record(indexer, record, block);
    bool may_go_on = type == PERF_RECORD_SAMPLE && run->timed;
    return size + (may_go_on ? add_following_samples(indexer, run) : 0);
}

static bool completes_header(uint32_t type) {
    return type == PERF_RECORD_SAMPLE || type == XP_RECORD_FINISHED_ROUND ||
           type == XP_RECORD_FINISHED_INIT || type == XP_RECORD_STAT_ROUND;
}

// Tiny records cost more to order than their size says, so they have a limit of their own.
static void refuse_flood(xp_indexer *indexer) {
    enum { FREE_RUNS = 1 << 20, RUNS_PER_BYTE = 8 };
    uint64_t size = indexer->reader.compressed_bytes;
    if (size && indexer->sequence > FREE_RUNS + RUNS_PER_BYTE * size)
        xp_reader_stop(&indexer->reader,
                       "compressed data holds more records to order than the limit");
}

void xp_index_window(xp_indexer *indexer) {
    xp_reader *reader = &indexer->reader;
    xp_session_totals *totals = &indexer->totals;
    uint64_t deadline = reader->sealed ? xp_monotonic_ns() + PATIENCE_NS : UINT64_MAX;
    const uint8_t *record;
    xp_block *block;
    for (size_t bytes = 0; bytes < WINDOW_BYTES || !reader->sealed;) {
        if (xp_reader_next(reader, deadline, &record, &block) != XP_READ_OK)
            break;
        uint32_t type = xp_record_type(record);
        bytes += index_record(indexer, record, block);
        if (!reader->sealed && ((reader->header.recording.event_count && completes_header(type)) ||
                                bytes > max_buffered))
            break;
        if (bytes >= WINDOW_BYTES && xp_block_is_on_heap(block) &&
            atomic_load(&reader->input.held_bytes) > max_buffered) {
            indexer->window.horizon = indexer->latest;
            totals->ordered_in_parts = true;
        }
    }
    reader->sealed = true;
    refuse_flood(indexer);
    if (reader->ended)
        indexer->window.horizon = UINT64_MAX;
    // Newer recorders state their losses twice: as they happen, and by event at the end.
    totals->lost = indexer->lost_records > indexer->lost_samples ? indexer->lost_records
                                                                 : indexer->lost_samples;
    totals->bytes_read = xp_input_offset(&reader->input);
    totals->trace_bytes = reader->trace_bytes;
    totals->damage = reader->damage;
    totals->unfinished = reader->header.unfinished;
}

void xp_index_rest(xp_indexer *indexer, uint64_t *samples_by_event) {
    xp_window *window = &indexer->window;
    indexer->samples_by_event = samples_by_event;
    // Opening a pipe has indexed up to its first samples.
    for (size_t i = 0; i < window->runs.count; i++) {
        xp_run run = window->runs.items[i];
        for (xp_block_pin(run.block); run.at < run.end;
             run.at += xp_record_size(xp_run_front(&run)))
            if (xp_record_type(xp_run_front(&run)) == PERF_RECORD_SAMPLE)
                count_by_event(indexer, xp_run_front(&run));
    }
    while (window->horizon != UINT64_MAX) {
        xp_runs_drop(&window->runs, window->runs.count);
        xp_runs_drop(&window->changes, window->changes.count);
        xp_index_window(indexer);
    }
    indexer->samples_by_event = NULL;
}

void xp_indexer_deinit(xp_indexer *indexer) {
    xp_runs_deinit(&indexer->window.runs);
    xp_runs_deinit(&indexer->window.changes);
    xp_block_release(indexer->copies.block);
    xp_deferred_deinit(&indexer->deferred);
    xp_reader_deinit(&indexer->reader);
}

size_t xp_runs_partition(xp_runs *runs, uint64_t horizon) {
    size_t due = 0;
    for (size_t i = 0; i < runs->count; i++) {
        xp_run run = runs->items[i];
        if (run.last <= horizon) {
            runs->items[i] = runs->items[due];
            runs->items[due++] = run;
        }
    }
    return due;
}

void xp_runs_drop(xp_runs *runs, size_t count) {
    for (size_t i = 0; i < count; i++)
        xp_block_release(runs->items[i].block);
    runs->count -= count;
    if (count)
        memmove(runs->items, runs->items + count, runs->count * sizeof *runs->items);
}

void xp_runs_deinit(xp_runs *runs) {
    xp_runs_drop(runs, runs->count);
    free(runs->items);
    *runs = (xp_runs){0};
}
