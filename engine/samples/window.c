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

static void note_other(xp_indexer *indexer, const uint8_t *record, uint32_t type) {
    xp_cursor body = xp_record_body(record);
    if (type == PERF_RECORD_LOST) {
        xp_cursor_u64(&body);
        indexer->lost_records += xp_cursor_u64(&body);
    } else if (type == PERF_RECORD_LOST_SAMPLES) {
        indexer->lost_samples += xp_cursor_u64(&body);
    } else if (!is_ordered_by_time(&indexer->reader.header)) {
        indexer->window.horizon += is_change(type);
    } else if (type == XP_RECORD_FINISHED_ROUND && !indexer->reader.folder) {
        // Every buffer has been emptied since the round before, so nothing older is still to come.
        if (indexer->latest_at_last_round > indexer->window.horizon)
            indexer->window.horizon = indexer->latest_at_last_round;
        indexer->latest_at_last_round = indexer->latest;
    }
}

static xp_run start_run(xp_indexer *indexer, const uint8_t *record, xp_block *block,
                        uint64_t moment, bool timed) {
    return (xp_run){.first = moment,
                    .sequence = indexer->sequence++,
                    .last = moment,
                    .at = record,
                    .end = record,
                    .block = xp_block_hold(block),
                    .timed = timed};
}

static inline void add_record(xp_indexer *indexer, const uint8_t *record, xp_block *block,
                              uint32_t type) {
    const xp_header *header = &indexer->reader.header;
    xp_session_totals *totals = &indexer->totals;
    xp_window *window = &indexer->window;
    uint64_t time = type < XP_RECORD_ATTR ? xp_record_time(header, record) : 0;
    if (time) {
        indexer->latest = time > indexer->latest ? time : indexer->latest;
        totals->start_time = time - 1 < totals->start_time - 1 ? time : totals->start_time;
        if (type == PERF_RECORD_SAMPLE) {
            totals->first_time = time - 1 < totals->first_time - 1 ? time : totals->first_time;
            totals->last_time = time > totals->last_time ? time : totals->last_time;
        }
    }
    bool timed = time && is_ordered_by_time(header);
    uint64_t moment = timed ? time : window->horizon;
    if (is_change(type))
        *XP_APPEND(window->changes) = start_run(indexer, record, block, moment, timed);

    xp_run *run = window->runs.count ? &window->runs.items[window->runs.count - 1] : NULL;
    if (!run || run->end != record || run->block != block || run->timed != timed ||
        (timed ? moment < run->last : moment != run->last) || record - run->at > RUN_BYTES) {
        run = XP_APPEND(window->runs);
        *run = start_run(indexer, record, block, moment, timed);
    }
    run->last = moment;
    run->end = record + xp_record_size(record);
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
        xp_prefetch_records(record);
        uint32_t type = xp_record_type(record);
        totals
            ->records[type < XP_LENGTH(totals->records) ? type : XP_LENGTH(totals->records) - 1]++;
        bytes += xp_record_size(record);
        if (type != PERF_RECORD_SAMPLE)
            note_other(indexer, record, type);
        if (type != XP_RECORD_COMPRESSED && type != XP_RECORD_COMPRESSED2)
            add_record(indexer, record, block, type);
        if (!reader->sealed && ((reader->header.recording.event_count && completes_header(type)) ||
                                bytes > max_buffered))
            break;
        if (bytes >= WINDOW_BYTES && !block->mapped &&
            atomic_load(&reader->input.held_bytes) > max_buffered)
            indexer->window.horizon = indexer->latest;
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
