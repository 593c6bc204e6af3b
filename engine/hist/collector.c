#include "xperf/collector.h"

#include <math.h>

#include "base/memory.h"
#include "hist/facts.h"
#include "hist/rows.h"
#include "hist/timeline.h"
#include "samples/renewal.h"

struct xp_collector {
    xp_session *session;
    const xp_plan *plans;
    size_t plan_count;
    xp_hist **shares; // by worker, then plan. Worker 0 uses the plans' own.
    bool in_order;
};

// Negative values of signed fields go into the part of an amount that can hold them.
static void restore_signs(const xp_subjects *subjects, const xp_fact_column *column,
                          xp_cell *amounts, size_t stride) {
    for (size_t i = 0; i < subjects->count; i++) {
        const xp_trace_field *field = column->fields[subjects->items[i].sample->event];
        int64_t value = (int64_t)amounts[i * stride].whole;
        if (amounts[i * stride].whole == XP_UNREAD_VALUE)
            amounts[i * stride] = (xp_cell){.rest = NAN};
        else if (field && field->is_signed && value < 0)
            amounts[i * stride] = (xp_cell){.rest = (double)value};
    }
}

static void add_to_timeline(xp_timeline *timeline, xp_hist *hist, const xp_subjects *subjects,
                            const uint64_t *keys, const xp_cell *amounts) {
    uint32_t rows[XP_HIST_BATCH];
    xp_hist_rows(hist, keys, subjects->count, rows);
    for (size_t i = 0; i < subjects->count; i++) {
        uint64_t time = subjects->items[i].sample->time;
        xp_timeline_add(timeline, subjects->worker,
                        (xp_timed_row){time, amounts[i * hist->field_count].whole, rows[i]});
    }
}

static void add_subjects(const xp_plan *plan, xp_hist *hist, xp_subjects *subjects) {
    uint64_t keys[XP_HIST_BATCH * XP_MAX_COLUMNS];
    xp_cell amounts[XP_HIST_BATCH * XP_MAX_COLUMNS];
    size_t key_count = hist->key_count, field_count = hist->field_count;
    for (size_t i = 1; i < key_count; i++)
        xp_read_facts(subjects, &plan->keys[i - 1], &keys[i], key_count);
    for (size_t i = 0, count = subjects->count; i < count; i++) {
        const xp_subject *subject = &subjects->items[i];
        if (!subject->wanted)
            memset(&keys[i * key_count], 0, key_count * sizeof *keys);
        keys[i * key_count] = subject->sample->event | (subject->wanted ? 0 : XP_UNWANTED);
    }
    memset(amounts, 0, subjects->count * field_count * sizeof *amounts);
    for (size_t i = 0; i < field_count; i++) {
        xp_read_facts(subjects, &plan->fields[i], &amounts[i].whole, 2 * field_count);
        if (plan->fields[i].fields)
            restore_signs(subjects, &plan->fields[i], &amounts[i], field_count);
    }
    xp_hist_add_batch(hist, keys, amounts, subjects->count);
    if (plan->timeline)
        add_to_timeline(plan->timeline, hist, subjects, keys, amounts);
    subjects->count = 0;
}

static inline void offer(const xp_plan *plan, xp_hist *hist, xp_subjects *subjects, xp_subject of) {
    subjects->items[subjects->count++] = of;
    if (subjects->count == XP_HIST_BATCH)
        add_subjects(plan, hist, subjects);
}

static void offer_branches(const xp_plan *plan, xp_hist *hist, xp_subjects *subjects,
                           xp_subject of) {
    const xp_branch *branches = of.sample->branches;
    bool blocks = subjects->are_blocks = plan->kind == XP_ROW_PER_BLOCK;
    // Hardware that times no blocks leaves the newest one's cycles at zero too.
    if (!of.sample->branch_count || (blocks && !branches->flags.cycles))
        return;
    for (of.branch = branches; of.branch < branches + of.sample->branch_count; of.branch++) {
        of.period = blocks ? of.branch->flags.cycles : 1;
        if (of.period)
            offer(plan, hist, subjects, of);
    }
}

static void add_samples(xp_collector *self, unsigned worker, xp_sample *samples, size_t count,
                        const uint32_t *given) {
    const xp_sieve *sieve = &self->session->sieve;
    xp_subjects subjects;
    subjects.session = self->session;
    subjects.resolver = xp_session_resolver(self->session, worker);
    subjects.worker = worker;
    subjects.count = 0;
    for (const xp_plan *plan = self->plans; plan < self->plans + self->plan_count; plan++) {
        xp_hist **share = &self->shares[worker * self->plan_count + (plan - self->plans)];
        if (!*share)
            *share = xp_hist_new_like(plan->hist);
        for (xp_sample *sample = samples; sample < samples + count; sample++) {
            bool wanted = !sieve->by_task || xp_sieve_has_task(sieve, sample);
            xp_subject subject = {sample, NULL, sample->period, given, wanted};
            if (plan->kind == XP_ROW_PER_SAMPLE)
                offer(plan, *share, &subjects, subject);
            else
                offer_branches(plan, *share, &subjects, subject);
        }
        if (subjects.count)
            add_subjects(plan, *share, &subjects);
    }
}

void xp_collector_add(xp_collector *self, xp_sample *sample, const uint32_t *given) {
    add_samples(self, 0, sample, 1, given);
}

static void count_run(xp_collector *self, xp_run run, unsigned worker) {
    xp_session *session = self->session;
    xp_resolver *resolver = xp_session_resolver(session, worker);
    xp_sample samples[XP_HIST_BATCH];
    for (size_t i = 0; i < XP_HIST_BATCH; i++)
        samples[i].shape = 0;
    xp_block_pin(run.block);
    while (run.at < run.end) {
        xp_sample *next = samples;
        while (next < samples + XP_HIST_BATCH && run.at < run.end) {
            const uint8_t *record = xp_run_front(&run);
            run.at += xp_record_size(record);
            xp_prefetch_records(record, xp_record_size(record));
            if (xp_record_type(record) == PERF_RECORD_SAMPLE &&
                xp_session_decode(session, resolver, &run, record, next) &&
                xp_sieve_in_bounds(&session->sieve, next))
                next++;
        }
        xp_resolve_threads(resolver, samples, next - samples);
        add_samples(self, worker, samples, next - samples, NULL);
    }
}

// The first job indexes the next window, so that reading overlaps counting.
static void run_job(void *context, size_t job, unsigned worker) {
    xp_collector *self = context;
    if (job == 0) {
        xp_session_index_ahead(self->session);
        return;
    }
    xp_run *run = &self->session->runs.items[job - 1];
    count_run(self, *run, worker);
    xp_block_release(run->block);
    run->block = NULL;
}

static bool step_in_order(xp_collector *self) {
    enum { BATCHES_PER_STEP = 256 };
    xp_batch batch = {.count = 1};
    for (int i = 0; i < BATCHES_PER_STEP && batch.count; i++) {
        xp_session_next(self->session, &batch);
        add_samples(self, 0, batch.rows, batch.count, NULL);
    }
    return !batch.ended;
}

bool xp_collector_step(xp_collector *self) {
    xp_session *session = self->session;
    if (self->in_order)
        return step_in_order(self);
    session->machine.threads.names_apply_backwards = true;
    xp_session_advance(session);
    size_t due = xp_runs_partition(&session->runs, session->horizon);
    session->start_time_is_final |= session->horizon && session->totals.start_time;
    bool is_small = session->totals.records[PERF_RECORD_SAMPLE] < 4096 && due < 16;
    xp_parallel_for(due + 1, is_small ? 1 : session->workers, run_job, self);
    xp_runs_drop(&session->runs, due);
    if (session->horizon == UINT64_MAX)
        xp_session_drop_caches(session);
    return session->horizon != UINT64_MAX;
}

void xp_collector_flush(xp_collector *self) {
    for (size_t i = self->plan_count; i < XP_MAX_WORKERS * self->plan_count; i++) {
        const xp_plan *plan = &self->plans[i % self->plan_count];
        if (self->shares[i])
            xp_hist_merge(plan->hist, self->shares[i]);
        if (self->shares[i] && plan->timeline)
            xp_timeline_merged(plan->timeline, i / self->plan_count, self->shares[i], plan->hist);
        xp_hist_free(self->shares[i]);
        self->shares[i] = NULL;
    }
    for (size_t i = 0; self->session->horizon == UINT64_MAX && i < self->plan_count; i++)
        xp_hist_drop_index(self->plans[i].hist);
}

static uint64_t renewed(xp_renewal *renewal, const xp_fact_column *column, size_t event,
                        uint64_t key) {
    switch (column->fact) {
    case XP_FACT_FIELD: {
        const xp_trace_field *field = column->fields[event];
        bool is_string = field && field->kind != XP_TRACE_NUMBER && key != XP_UNREAD_VALUE;
        return is_string ? xp_renew_string(renewal, key) : key;
    }
    case XP_FACT_COMM:
    case XP_FACT_PAYLOAD:
        return xp_renew_string(renewal, key);
    case XP_FACT_THREAD:
    case XP_FACT_LEADER:
        return xp_renew_thread(renewal, key);
    case XP_FACT_STACK:
        return xp_renew_stack(renewal, key);
    case XP_FACT_LOCATION:
    case XP_FACT_DATA_LOCATION:
    case XP_FACT_BRANCH_FROM:
    case XP_FACT_BRANCH_TO:
    case XP_FACT_BLOCK_START:
        return xp_renew_location(renewal, key);
    default:
        return key;
    }
}

bool xp_collector_forget(xp_collector *self) {
    xp_renewal renewal;
    if (!xp_renewal_begin(&renewal, self->session))
        return false;
    for (const xp_plan *plan = self->plans; plan < self->plans + self->plan_count; plan++) {
        xp_hist *hist = plan->hist;
        for (size_t row = 0; row < hist->count; row++) {
            uint64_t *keys = xp_hist_keys(hist, row);
            for (uint32_t i = 1; i < hist->key_count && !(keys[0] & XP_UNWANTED); i++)
                keys[i] = renewed(&renewal, &plan->keys[i - 1], keys[0], keys[i]);
        }
        xp_hist_decay(hist, 1); // indexes the rows by their new keys
    }
    xp_renewal_end(&renewal);
    return true;
}

xp_collector *xp_collector_new(xp_session *session, const xp_plan *plans, size_t count) {
    xp_collector *self = xp_alloc(1, sizeof *self);
    *self =
        (xp_collector){session, plans, count, xp_alloc(XP_MAX_WORKERS * count, sizeof(xp_hist *)),
                       xp_session_reads_groups(session)};
    for (size_t i = 0; i < count; i++)
        self->shares[i] = plans[i].hist;
    session->keeps_unwanted = true;
    return self;
}

void xp_collector_free(xp_collector *self) {
    for (size_t i = self->plan_count; i < XP_MAX_WORKERS * self->plan_count; i++)
        xp_hist_free(self->shares[i]);
    free(self->shares);
    free(self);
}
