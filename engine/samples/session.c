#include "samples/session.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "samples/machine_records.h"
#include "samples/stack.h"
#include "samples/stack_ids.h"
#include "symbols/held.h"
#include "symbols/object.h"
#include "symbols/stored.h"

enum { MOST_OVERWORK = 1 << 24 };

static xp_error *start_reading(xp_session *session, const char *path, int fd,
                               xp_symbol_options *symbols) {
    struct stat status = {0};
    bool is_folder = fd < 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (fd < 0) {
        XP_AUTOFREE char *file = xp_format(is_folder ? "%s/data" : "%s", path);
        fd = session->own_fd = open(file, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
            return xp_error_system(errno,
                                   is_folder ? "this folder has no data file" : "cannot open");
    }
    session->fd = fd;
    xp_reader *reader = &session->indexer.reader;
    xp_error *error = xp_reader_init(reader, fd, is_folder ? path : NULL);
    if (error)
        return error;
    reader->header.recording.owner = fstat(fd, &status) == 0 ? status.st_uid : geteuid();
    if (S_ISREG(status.st_mode))
        symbols->recorded_at = status.st_mtim.tv_sec * 1000000000ULL + status.st_mtim.tv_nsec;
    if (!reader->sealed)
        xp_index_window(&session->indexer);
    if (reader->header.recording.event_count)
        return NULL;
    return xp_error_new("it describes no events%s%s; record again", reader->damage ? ": " : "",
                        reader->damage ? reader->damage : "");
}

static void restore_symbols(xp_session *session) {
    const xp_reader *reader = &session->indexer.reader;
    xp_file_part records = reader->input.part;
    uint64_t unfinished_from = reader->header.unfinished ? records.offset : 0;
    xp_symbols_restore(session->machine.symbols, records.fd, unfinished_from);
}

xp_error *xp_session_open(const char *path, int fd, const xp_session_options *options,
                          xp_session **opened) {
    xp_session *session = xp_alloc(1, sizeof *session);
    session->own_fd = -1;
    session->workers = xp_worker_count();
    session->max_stack = options->max_stack;
    session->sieve.last_time = UINT64_MAX;
    session->lock = XP_BRIEF_LOCK;
    xp_catalog_init(&session->catalog);
    xp_symbol_options symbols = options->symbols;
    xp_error *error = start_reading(session, path, fd, &symbols);
    if (error) {
        xp_session_close(session);
        return xp_error_wrap(error, "%s", path);
    }
    xp_machine_init(&session->machine, xp_session_recording(session), &symbols);
    if (!xp_session_is_stream(session) && !symbols.live)
        restore_symbols(session);
    *opened = session;
    return NULL;
}

static void free_resolver(xp_resolver *resolver) {
    if (!resolver)
        return;
    xp_stack_builder_free(resolver->builder);
    xp_chain_cache_free(resolver->chains);
    free(resolver);
}

void xp_session_close(xp_session *session) {
    xp_background_wait(&session->read_ahead);
    xp_order_free(session->order);
    for (unsigned i = 0; i < XP_MAX_WORKERS; i++)
        free_resolver(session->resolvers[i]);
    xp_runs_deinit(&session->runs);
    xp_runs_deinit(&session->changes);
    xp_sieve_deinit(&session->sieve);
    xp_catalog_deinit(&session->catalog);
    xp_machine_deinit(&session->machine);
    xp_held_free(session->upkeep.held);
    xp_indexer_deinit(&session->indexer);
    if (session->own_fd >= 0)
        close(session->own_fd);
    free(session->thread_names.items);
    free(session);
}

static void *index_next_window(void *indexer) {
    xp_index_window(indexer);
    return NULL;
}

void xp_session_read_ahead(xp_session *session) {
    if (session->workers > 1 && session->horizon != UINT64_MAX) {
        session->indexed = true;
        xp_background_start(&session->read_ahead, index_next_window, &session->indexer);
    }
}

void xp_session_index_ahead(xp_session *session) {
    if (session->horizon != UINT64_MAX) {
        session->indexed = true;
        xp_index_window(&session->indexer);
    }
}

static void move_runs(xp_runs *to, xp_runs *from) {
    for (size_t i = 0; i < from->count; i++)
        *XP_APPEND(*to) = from->items[i];
    from->count = 0;
}

static int compare_runs(const void *a, const void *b) {
    return xp_run_precedes(b, a) - xp_run_precedes(a, b);
}

static void apply_changes(xp_session *session) {
    xp_runs *changes = &session->changes;
    size_t due = xp_runs_partition(changes, session->horizon);
    if (due)
        qsort(changes->items, due, sizeof *changes->items, compare_runs);
    for (size_t i = 0; i < due; i++) {
        const xp_run *change = &changes->items[i];
        if (session->machine.overwork > MOST_OVERWORK)
            break;
        const xp_thread *renamed =
            xp_machine_apply(&session->machine, xp_run_front(change), change->first);
        if (renamed && renamed->listed)
            session->thread_names.items[renamed->listed - 1].comm = renamed->comm->name;
    }
    xp_runs_drop(changes, due);
}

void xp_session_advance(xp_session *session) {
    xp_indexer *indexer = &session->indexer;
    if (xp_session_is_stream(session))
        xp_keep_up(&session->upkeep, &session->catalog, session->machine.symbols,
                   session->totals.bytes_read);
    uint64_t done_until = session->horizon;
    for (size_t i = 0; i < session->runs.count; i++)
        if (session->runs.items[i].first < done_until)
            done_until = session->runs.items[i].first;
    xp_background_wait(&session->read_ahead);
    if (!session->indexed)
        xp_index_window(indexer);
    session->indexed = false;
    move_runs(&session->runs, &indexer->window.runs);
    move_runs(&session->changes, &indexer->window.changes);
    session->horizon = indexer->window.horizon;
    uint64_t start_time = session->totals.start_time;
    session->totals = indexer->totals;
    if (session->start_time_is_final)
        session->totals.start_time = start_time;

    xp_catalog_tidy(&session->catalog);
    if (xp_threads_forget(&session->machine.threads, done_until))
        session->machine.version++;
    apply_changes(session);
    if (session->machine.overwork > MOST_OVERWORK) {
        session->totals.refusal = "its mappings are laid over one another past the limit, which no "
                                  "real program comes near; record again";
        xp_runs_drop(&session->runs, session->runs.count);
        session->horizon = UINT64_MAX;
    }
    if (session->wants_kernel_symbols && session->machine.kernel_dso) {
        xp_dso_prefetch(session->machine.kernel_dso);
        session->wants_kernel_symbols = false;
    }
}

bool xp_session_reads_groups(const xp_session *session) {
    const xp_recording *recording = xp_session_recording(session);
    for (size_t i = 0; i < recording->event_count; i++)
        if (recording->events[i].sample_type & PERF_SAMPLE_READ)
            return true;
    return false;
}

void xp_session_survey(xp_session *session, uint64_t *samples_by_event) {
    if (!xp_session_reads_groups(session)) {
        xp_index_rest(&session->indexer, samples_by_event);
        session->totals = session->indexer.totals;
        session->horizon = UINT64_MAX;
    }
    for (xp_batch batch = {0}; !batch.ended;) {
        xp_session_next(session, &batch);
        for (uint32_t i = 0; i < batch.count; i++)
            samples_by_event[batch.rows[i].event]++;
    }
}

xp_resolver *xp_session_resolver(xp_session *session, unsigned worker) {
    xp_resolver *resolver = session->resolvers[worker];
    if (!resolver) {
        resolver = session->resolvers[worker] = xp_alloc(1, sizeof *resolver);
        resolver->recording = xp_session_recording(session);
        resolver->machine = &session->machine;
        resolver->catalog = &session->catalog;
        resolver->lock = &session->lock;
        resolver->max_stack = session->max_stack;
    }
    return resolver;
}

void xp_session_drop_caches(xp_session *session) {
    xp_catalog_drop_index(&session->catalog);
    for (size_t i = 0; i < XP_MAX_WORKERS; i++)
        if (session->resolvers[i]) {
            xp_chain_cache_free(session->resolvers[i]->chains);
            session->resolvers[i]->chains = NULL;
        }
}

const xp_recording *xp_session_recording(const xp_session *session) {
    return &xp_session_header(session)->recording;
}

void xp_session_filter(xp_session *session, const xp_filter *filter) {
    xp_sieve_set(&session->sieve, filter, &session->machine.strings);
}

const xp_filter *xp_session_wanted(const xp_session *session) {
    return &session->sieve.filter;
}

void xp_session_merge_unmapped(xp_session *session) {
    session->machine.merged = session->machine.unknown;
}

void xp_session_merge_objects(xp_session *session) {
    session->machine.merges_all = true;
}

void xp_session_ignore_bounds(xp_session *session) {
    session->catalog.ignores_bounds = true;
}

void xp_session_merge_others(xp_session *session, const char *name) {
    free(session->catalog.sought);
    session->catalog.sought = xp_strdup(name);
}

void xp_session_use_held_files(xp_session *session, xp_held_files *held) {
    session->upkeep.held = xp_held_share(held);
    session->machine.symbols->options.held = held;
    xp_held_note_read(held, 0);
}

void xp_session_expect_symbols(xp_session *session) {
    const xp_recording *recording = xp_session_recording(session);
    session->upkeep.expects_symbols = true;
    for (size_t i = 0; i < recording->event_count; i++)
        session->wants_kernel_symbols |= !recording->events[i].exclude_kernel;
}

const xp_session_totals *xp_session_totals_so_far(xp_session *session) {
    xp_session_totals *totals = &session->totals;
    totals->stacks = totals->user_stacks = totals->guest_samples = totals->unreadable_records = 0;
    memset(totals->stack_faults, 0, sizeof totals->stack_faults);
    for (unsigned i = 0; i < XP_MAX_WORKERS; i++) {
        const xp_resolver *resolver = session->resolvers[i];
        if (resolver) {
            totals->stacks += resolver->stacks;
            totals->user_stacks += resolver->user_stacks;
            for (size_t fault = 0; fault < XP_LENGTH(totals->stack_faults); fault++)
                totals->stack_faults[fault] += resolver->stack_faults[fault];
            totals->guest_samples += resolver->guest_samples;
            totals->unreadable_records += resolver->unreadable_records;
        }
    }
    return totals;
}

void xp_session_count_unread(xp_session *session, xp_unread_counts *counts) {
    session->unread = counts;
}
