// Delivers records in time order, by merging the runs that are in order already.

#include "base/memory.h"
#include "perfdata/format.h"
#include "samples/session.h"

enum { BATCH_ROWS = 128 };

typedef struct xp_order {
    xp_runs waiting; // begun by the horizon but not yet reached by the merge, latest first
    xp_runs heap;    // the runs that the merge has reached, earliest first
    xp_runs spent;   // finished, but the current batch points into them
    bool *skips_event;
    bool wants_record[XP_RECORD_TYPES];
    bool marks_hidden, defers_place_filter;
    xp_map counts;   // each counter's last reading
    xp_sample group; // a sample whose members are being delivered
    size_t next_member, member_count;
    uint32_t count;
    xp_sample rows[BATCH_ROWS];
    xp_place places[BATCH_ROWS]; // of the samples, which get their ids when the batch is full
} order;

static order *order_of(xp_session *session) {
    if (!session->order) {
        session->order = xp_alloc(1, sizeof(order));
        session->order->skips_event =
            xp_alloc(xp_session_recording(session)->event_count, sizeof(bool));
        session->order->wants_record[PERF_RECORD_SAMPLE] = true;
    }
    return session->order;
}

void xp_order_free(order *self) {
    if (!self)
        return;
    xp_runs_deinit(&self->waiting);
    xp_runs_deinit(&self->heap);
    xp_runs_deinit(&self->spent);
    xp_map_deinit(&self->counts);
    free(self->skips_event);
    free(self);
}

void xp_session_select_event(xp_session *session, uint32_t event, bool wanted) {
    if (event < xp_session_recording(session)->event_count)
        order_of(session)->skips_event[event] = !wanted;
}

void xp_session_select_record(xp_session *session, uint32_t type, bool wanted) {
    if (type < XP_RECORD_TYPES)
        order_of(session)->wants_record[type] = wanted;
}

void xp_session_mark_hidden(xp_session *session) {
    order_of(session)->marks_hidden = true;
}

bool xp_session_marks_hidden(xp_session *session) {
    return order_of(session)->marks_hidden;
}

void xp_session_defer_place_filter(xp_session *session) {
    order_of(session)->defers_place_filter = true;
}

void xp_session_drop_hidden(xp_session *session, xp_batch *batch) {
    order *self = order_of(session);
    self->count = 0;
    for (uint32_t i = 0; i < batch->count; i++)
        if (!self->rows[i].hidden)
            self->rows[self->count++] = self->rows[i];
    batch->count = self->count;
}

static void heap_push(xp_runs *heap, xp_run run) {
    xp_block_pin(run.block);
    size_t at = heap->count;
    *XP_APPEND(*heap) = run;
    for (; at > 0 && xp_run_precedes(&run, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = run;
}

static inline void heap_settle_first(xp_runs *heap) {
    xp_run *runs = heap->items;
    for (size_t at = 0, child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && xp_run_precedes(&runs[child + 1], &runs[child]);
        if (!xp_run_precedes(&runs[child], &runs[at]))
            return;
        xp_run earlier = runs[child];
        runs[child] = runs[at];
        runs[at] = earlier;
    }
}

// The run with the earliest record, if that is within the horizon.
static inline xp_run *earliest(xp_session *session, order *self) {
    xp_runs *waiting = &self->waiting;
    while (waiting->count &&
           (!self->heap.count ||
            xp_run_precedes(&waiting->items[waiting->count - 1], self->heap.items)))
        heap_push(&self->heap, waiting->items[--waiting->count]);
    return self->heap.count && self->heap.items->first <= session->horizon ? self->heap.items
                                                                           : NULL;
}

static inline void step(const xp_session *session, order *self, xp_run *run) {
    run->at += xp_record_size(xp_run_front(run));
    if (run->at == run->end) {
        *XP_APPEND(self->spent) = *run;
        *run = self->heap.items[--self->heap.count];
    } else if (run->timed) {
        const uint8_t *record = xp_run_front(run);
        xp_prefetch_records(record, xp_record_size(record));
        run->first = xp_record_time(xp_session_header(session), record);
    }
    heap_settle_first(&self->heap);
}

// Nothing has begun before the first wanted time, and nothing matters after the last.
static inline void hide_sample(xp_session *session, order *self, xp_resolver *resolver) {
    xp_sample *sample = &self->rows[self->count];
    const xp_sieve *sieve = &session->sieve;
    if (!self->marks_hidden || sample->time < sieve->first_time || sample->time > sieve->last_time)
        return;
    xp_resolve_thread(resolver, sample);
    bool is_other = sieve->by_task && !xp_sieve_has_task(sieve, sample);
    sample->hidden = is_other ? XP_OTHER_TASK : XP_ELSEWHERE;
    self->count++;
}

static inline bool is_wanted(xp_session *session, order *self, xp_resolver *resolver) {
    xp_sample *sample = &self->rows[self->count];
    xp_sieve *sieve = &session->sieve;
    if (!xp_sieve_in_bounds(sieve, sample))
        return false;
    xp_resolve_thread(resolver, sample);
    if (sieve->by_task && !session->keeps_unwanted && !xp_sieve_has_task(sieve, sample))
        return false;
    xp_place place = self->places[self->count] = xp_place_of_ip(resolver, sample);
    xp_prefetch_place(resolver, place);
    return !sieve->by_place || self->defers_place_filter ||
           xp_sieve_has_place(sieve, &session->catalog, xp_location_at(resolver, place));
}

// Resolves the next free row, and keeps it if the user wants it.
static inline void offer_sample(xp_session *session, order *self, xp_resolver *resolver) {
    if (self->skips_event[self->rows[self->count].event])
        return;
    if (is_wanted(session, self, resolver))
        self->rows[self->count++].hidden = XP_SHOWN;
    else
        hide_sample(session, self, resolver);
}

static void offer_other(xp_session *session, order *self, xp_resolver *resolver) {
    xp_sample *row = &self->rows[self->count];
    const xp_sieve *sieve = &session->sieve;
    xp_resolve_thread(resolver, row);
    bool shown = row->cpu < 0 || xp_sieve_has_cpu(sieve, row->cpu);
    if (!self->marks_hidden) {
        row->hidden = XP_SHOWN;
        self->count += shown;
        return;
    }
    // What was there before the recording has neither a time nor a CPU.
    shown =
        !row->time || (shown && (!sieve->filter.time_count || xp_sieve_has_time(sieve, row->time)));
    row->hidden = shown ? XP_SHOWN : XP_ELSEWHERE;
    // A loss is reported late, and only a file can be read ahead for when it began.
    self->count += row->time <= sieve->last_time ||
                   (row->type == PERF_RECORD_LOST && xp_session_is_stream(session));
}

static void offer_member(xp_session *session, order *self, xp_resolver *resolver) {
    const xp_header *header = xp_session_header(session);
    const xp_recorded_event *leader = &header->recording.events[self->group.event];
    size_t member = self->next_member++;
    xp_read_value reading = xp_read_member(leader->read_format, self->group.read, member);
    const xp_map_entry *known = xp_map_find(&header->event_by_id, reading.id);
    if (!known && member > 0)
        return;
    xp_map_entry *last =
        xp_map_ensure(&self->counts, xp_read_key(reading.id, leader->inherit, self->group.tid));
    xp_sample *sample = &self->rows[self->count];
    *sample = self->group;
    sample->event = known ? known->number : sample->event;
    sample->id = reading.id;
    sample->period = xp_read_growth(reading.value, last->number);
    last->number = reading.value;
    if (sample->period)
        offer_sample(session, self, resolver);
}

static inline void offer_record(xp_session *session, order *self, xp_resolver *resolver,
                                const xp_run *run) {
    xp_sample *row = &self->rows[self->count];
    const uint8_t *record = xp_run_front(run);
    uint32_t type = xp_record_type(record);
    if (type >= XP_RECORD_TYPES || !self->wants_record[type] ||
        !xp_session_decode(session, resolver, run, record, row))
        return;
    if (type != PERF_RECORD_SAMPLE) {
        offer_other(session, self, resolver);
    } else if (row->read) {
        uint64_t format = xp_session_recording(session)->events[row->event].read_format;
        self->group = *row;
        self->next_member = 0;
        self->member_count = xp_read_count(format, row->read);
    } else {
        offer_sample(session, self, resolver);
    }
}

static int latest_first(const void *a, const void *b) {
    return xp_run_precedes(a, b) - xp_run_precedes(b, a);
}

static void admit_runs(xp_session *session, order *self) {
    xp_runs *runs = &session->runs;
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (runs->items[i].first <= session->horizon)
            *XP_APPEND(self->waiting) = runs->items[i];
        else
            runs->items[kept++] = runs->items[i];
    }
    runs->count = kept;
    if (self->waiting.count)
        qsort(self->waiting.items, self->waiting.count, sizeof(xp_run), latest_first);
}

static void fill(xp_session *session, order *self) {
    xp_resolver *resolver = xp_session_resolver(session, 0);
    for (xp_run *run; self->count < BATCH_ROWS;) {
        if (self->next_member < self->member_count) {
            // A group's members stay in one batch, for xp_session_group_of.
            if (!self->next_member && self->count && self->count + self->member_count > BATCH_ROWS)
                return;
            offer_member(session, self, resolver);
        } else if ((run = earliest(session, self))) {
            offer_record(session, self, resolver, run);
            step(session, self, run);
            // A long stretch of unwanted records must not pile up.
            if (!self->count && self->next_member == self->member_count && self->spent.count)
                xp_runs_drop(&self->spent, self->spent.count);
        } else {
            return;
        }
    }
}

void xp_session_next(xp_session *session, xp_batch *batch) {
    order *self = order_of(session);
    if (self->next_member == self->member_count)
        xp_runs_drop(&self->spent, self->spent.count);
    self->count = 0;
    fill(session, self);
    // A file is read on until there is something to deliver; a pipe may have gone quiet.
    while (!self->count && session->horizon != UINT64_MAX) {
        xp_session_advance(session);
        xp_session_read_ahead(session);
        admit_runs(session, self);
        fill(session, self);
        if (xp_session_is_stream(session))
            break;
    }
    xp_resolver *resolver = xp_session_resolver(session, 0);
    for (uint32_t i = 0; i < self->count; i++)
        if (self->rows[i].type == PERF_RECORD_SAMPLE && !self->rows[i].hidden)
            self->rows[i].location = xp_location_at(resolver, self->places[i]);
    session->start_time_is_final |= self->count && session->totals.start_time;
    *batch = (xp_batch){self->rows, self->count, !self->count && session->horizon == UINT64_MAX};
}

void xp_session_group_of(xp_session *session, xp_sample *row, xp_batch *members) {
    order *self = order_of(session);
    xp_sample *first = row, *end = row + 1;
    while (first > self->rows && first[-1].record == row->record)
        first--;
    while (end < self->rows + self->count && end->record == row->record)
        end++;
    *members = (xp_batch){first, end - first, false};
}
