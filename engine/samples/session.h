#pragma once
// The inside of a session, shared by its two kinds of reader.

#include "base/parallel.h"
#include "samples/filter.h"
#include "samples/resolver.h"
#include "samples/unread.h"
#include "samples/upkeep.h"
#include "samples/window.h"

struct xp_session {
    xp_indexer indexer; // belongs to `read_ahead` while that runs
    xp_background read_ahead;
    bool indexed; // the next window is ready, or on its way
    bool wants_kernel_symbols, start_time_is_final;
    bool keeps_unwanted; // other tasks' samples are delivered too, for a reader that totals them
    int fd, own_fd;      // what it reads; the same if it has to close that, else -1
    unsigned workers;

    // Everything up to the horizon has been read, and the machine has seen its changes.
    uint64_t horizon;
    xp_runs runs, changes;
    xp_session_totals totals;
    xp_unread_counts *unread; // by event, or NULL

    xp_machine machine;
    xp_catalog catalog;
    struct {
        xp_thread_name *items;
        size_t count, capacity;
    } thread_names;
    size_t renewed_weight; // renewal.c's
    xp_upkeep upkeep;
    pthread_mutex_t lock;
    uint32_t max_stack;
    xp_resolver *resolvers[XP_MAX_WORKERS];
    xp_sieve sieve;
    struct xp_order *order; // order.c's, made on first use
};

static inline const xp_header *xp_session_header(const xp_session *session) {
    return &session->indexer.reader.header;
}

static inline bool xp_session_is_stream(const xp_session *session) {
    return session->indexer.reader.input.stream >= 0 || session->indexer.reader.input.grows;
}

// Decodes the record at the front of a run, as xp_decode_over does. False if it is damaged or from
// a guest.
static inline bool xp_session_decode(xp_session *session, xp_resolver *resolver, const xp_run *run,
                                     const uint8_t *record, xp_sample *sample) {
    if (!xp_decode_over(xp_session_header(session), record, sample)) {
        resolver->unreadable_records++;
        return false;
    }
    if (xp_session_header(session)->defers_chains && sample->type == PERF_RECORD_SAMPLE)
        xp_deferred_join(&session->indexer.deferred, sample);
    sample->moment = run->timed ? sample->time : run->first;
    if (session->unread && sample->type == PERF_RECORD_SAMPLE)
        xp_count_unread(&session->unread[sample->event], sample);
    bool from_guest =
        sample->type == PERF_RECORD_SAMPLE && xp_is_guest_mode(xp_sample_mode(sample));
    resolver->guest_samples += from_guest;
    return !from_guest;
}

// A group read stands for the growth of each member, so it takes the samples in order.
bool xp_session_reads_groups(const xp_session *session);
// Takes in the next window: adds its runs, moves the horizon and brings the machine up to it.
void xp_session_advance(xp_session *session);
// Indexes the window after that, on this thread or on another.
void xp_session_index_ahead(xp_session *session);
void xp_session_read_ahead(xp_session *session);
xp_resolver *xp_session_resolver(xp_session *session, unsigned worker);
// Frees what only speeds up reading.
void xp_session_drop_caches(xp_session *session);
bool xp_session_marks_hidden(xp_session *session);
// Takes the rows that have been marked as hidden out of the current batch.
void xp_session_drop_hidden(xp_session *session, xp_batch *batch);
void xp_order_free(struct xp_order *self);
