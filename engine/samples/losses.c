#include "xperf/losses.h"

#include <sys/stat.h>

#include "base/memory.h"
#include "perfdata/format.h"
#include "samples/session.h"

// One CPU's buffer.
typedef struct ring {
    uint64_t last_time, last_round; // of its latest record
    uint64_t reported, counted;     // losses: as they happened, and in the totals at the end
} ring;

typedef struct survey {
    xp_map ring_by_cpu, ring_by_id; // from 1
    struct {
        ring *items;
        size_t count, capacity;
    } rings;
    struct {
        uint64_t *items; // the earliest time in each
        size_t count, capacity;
    } rounds;
    struct {
        xp_loss *items;
        size_t count, capacity;
    } losses;
} survey;

// The recorder had emptied the ring by the time of any record two rounds after the ring's last.
static void add_loss(survey *self, const ring *full, uint64_t reported_at) {
    size_t later = full->last_round + 2;
    uint64_t emptied = later < self->rounds.count ? self->rounds.items[later] : UINT64_MAX;
    if (full->last_time)
        *XP_APPEND(self->losses) =
            (xp_loss){full->last_time, emptied < reported_at ? emptied : reported_at};
}

static ring *ring_of(survey *self, const xp_sample *row) {
    xp_map_entry *entry = xp_map_ensure(&self->ring_by_cpu, row->cpu);
    if (!entry->number) {
        *XP_APPEND(self->rings) = (ring){0};
        entry->number = self->rings.count;
    }
    xp_map_ensure(&self->ring_by_id, row->id)->number = entry->number;
    return &self->rings.items[entry->number - 1];
}

static void note_row(survey *self, const xp_sample *row) {
    xp_cursor body = xp_record_body(row->record);
    if (row->type == PERF_RECORD_LOST_SAMPLES && !row->time) {
        const xp_map_entry *entry = row->id ? xp_map_find(&self->ring_by_id, row->id) : NULL;
        if (entry)
            self->rings.items[entry->number - 1].counted += xp_cursor_u64(&body);
    }
    if (!row->time || row->cpu < 0)
        return;
    ring *source = ring_of(self, row);
    if (row->type == PERF_RECORD_LOST) {
        xp_cursor_u64(&body);
        uint64_t count = xp_cursor_u64(&body);
        if (count == 1 && row->tid == 0) // our recorder's early notice, which names no CPU
            return;
        source->reported += count;
        add_loss(self, source, row->time);
    }
    source->last_time = row->time;
    source->last_round = self->rounds.count - 1;
    uint64_t *earliest = &self->rounds.items[source->last_round];
    *earliest = row->time < *earliest ? row->time : *earliest;
}

// Without `self` it only steps over the records, which is several times faster.
static bool has_losses(const xp_session *session, survey *self) {
    xp_reader reader;
    xp_error *error = xp_reader_init(&reader, session->fd, session->indexer.reader.folder);
    const uint8_t *record;
    xp_block *block;
    bool found = false;
    xp_sample row;
    while (!error && (self || !found) &&
           xp_reader_next(&reader, UINT64_MAX, &record, &block) == XP_READ_OK) {
        xp_prefetch_records(record, xp_record_size(record));
        uint32_t type = xp_record_type(record);
        found |= type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES;
        if (self && type == XP_RECORD_FINISHED_ROUND)
            *XP_APPEND(self->rounds) = UINT64_MAX;
        else if (self && type < XP_RECORD_ATTR && reader.header.recording.event_count &&
                 xp_decode(&reader.header, record, &row))
            note_row(self, &row);
    }
    xp_error_free(error);
    xp_reader_deinit(&reader);
    return found;
}

static int earliest_first(const void *a, const void *b) {
    const xp_loss *left = a, *right = b;
    return XP_COMPARE(left->from, right->from);
}

xp_loss *xp_session_find_losses(const xp_session *session, size_t *count) {
    *count = 0;
    struct stat status;
    if (fstat(session->fd, &status) < 0 || !S_ISREG(status.st_mode) || !has_losses(session, NULL))
        return NULL;
    survey self = {0};
    *XP_APPEND(self.rounds) = UINT64_MAX;
    has_losses(session, &self);
    // A CPU that had no further record never reported its last loss.
    for (size_t i = 0; i < self.rings.count; i++)
        if (self.rings.items[i].counted > self.rings.items[i].reported)
            add_loss(&self, &self.rings.items[i], UINT64_MAX);
    xp_map_deinit(&self.ring_by_cpu);
    xp_map_deinit(&self.ring_by_id);
    free(self.rings.items);
    free(self.rounds.items);
    *count = self.losses.count;
    if (*count)
        qsort(self.losses.items, *count, sizeof(xp_loss), earliest_first);
    return self.losses.items;
}
