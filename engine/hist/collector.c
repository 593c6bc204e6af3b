#include "xperf/collector.h"

#include "base/memory.h"
#include "samples/session.h"
#include "samples/stack.h"

struct xp_collector {
    xp_session *session;
    const xp_plan *plans;
    size_t plan_count;
    xp_hist **shares; // by worker, then plan. Worker 0 uses the plans' own.
    bool in_order;    // group reads are differences, so they need the samples in order
};

// What one hist row is made from.
typedef struct subject {
    xp_session *session;
    xp_resolver *resolver;
    xp_sample *sample;
    const xp_branch *branch;
    uint64_t period;
    const uint32_t *given;
} subject;

static uint64_t cycles_of(const xp_branch *branch) {
    return branch->flags >> 4 & 0xffff;
}

static uint64_t field_value(const subject *of, const xp_fact_column *column) {
    const xp_sample *sample = of->sample;
    const xp_trace_field *field = column->fields[sample->event];
    uint64_t value = 0;
    if (field && field->kind == XP_TRACE_NUMBER) {
        xp_trace_field_number(field, sample->raw, sample->raw_size, &value);
    } else if (field) {
        size_t length = 0;
        const char *bytes = xp_trace_field_bytes(field, sample->raw, sample->raw_size, &length);
        value = xp_resolve_string(of->resolver, bytes ? bytes : "", bytes ? length : 0);
    }
    return value;
}

static uint64_t branch_fact(const subject *of, xp_fact fact) {
    const xp_branch *branch = of->branch;
    if (!branch)
        return 0;
    if (fact == XP_FACT_BRANCH_FLAGS)
        return branch->flags & 0xf;
    if (fact == XP_FACT_BRANCH_CYCLES)
        return cycles_of(branch);
    if (fact == XP_FACT_BLOCK_START && ++branch == of->sample->branches + of->sample->branch_count)
        return 0;
    return xp_resolve_any(of->resolver, of->sample,
                          fact == XP_FACT_BRANCH_FROM ? branch->from : branch->to);
}

static inline uint64_t fact_of(const subject *of, const xp_fact_column *column) {
    xp_sample *sample = of->sample;
    switch (column->fact) {
    case XP_FACT_COMM:
        return sample->comm;
    case XP_FACT_THREAD:
        return xp_session_thread_of(of->session, sample);
    case XP_FACT_PID:
        return (uint32_t)sample->pid;
    case XP_FACT_CPU:
        return (uint32_t)sample->cpu;
    case XP_FACT_MODE:
        return xp_sample_mode(sample);
    case XP_FACT_LOCATION:
        if (!sample->location)
            xp_resolve_ip(of->resolver, sample);
        return sample->location;
    case XP_FACT_STACK:
        if (!sample->stack)
            sample->stack = xp_resolve_stack(of->resolver, sample);
        return sample->stack;
    case XP_FACT_TIME: {
        uint64_t start = of->session->totals.start_time;
        return sample->time > start ? (sample->time - start) / column->step : 0;
    }
    case XP_FACT_CLOCK:
        return sample->time / column->step;
    case XP_FACT_PERIOD:
        return of->period;
    case XP_FACT_KERNEL_PERIOD:
        return xp_sample_mode(sample) == PERF_RECORD_MISC_KERNEL ? of->period : 0;
    case XP_FACT_USER_PERIOD:
        return xp_sample_mode(sample) == PERF_RECORD_MISC_USER ? of->period : 0;
    case XP_FACT_COST:
        return sample->weight1 ? sample->weight1 : 1;
    case XP_FACT_WEIGHT1:
        return sample->weight1;
    case XP_FACT_WEIGHT2:
        return sample->weight2;
    case XP_FACT_WEIGHT3:
        return sample->weight3;
    case XP_FACT_ADDRESS:
        return sample->addr;
    case XP_FACT_DATA_LOCATION:
        return xp_resolve_any(of->resolver, sample, sample->addr);
    case XP_FACT_DATA_SOURCE:
        return sample->data_src;
    case XP_FACT_PHYSICAL_ADDRESS:
        return sample->phys_addr;
    case XP_FACT_CGROUP:
        return sample->cgroup;
    case XP_FACT_FIELD:
        return field_value(of, column);
    case XP_FACT_GIVEN:
        return of->given[column->step];
    default:
        return branch_fact(of, column->fact);
    }
}

static inline xp_cell amount_of(const subject *of, const xp_fact_column *column) {
    uint64_t value = fact_of(of, column);
    const xp_trace_field *field = column->fields ? column->fields[of->sample->event] : NULL;
    if (field && field->is_signed && (int64_t)value < 0)
        return (xp_cell){.rest = (double)(int64_t)value};
    return (xp_cell){.whole = value};
}

static inline void add_row(const xp_plan *plan, xp_hist *hist, const subject *of, bool wanted) {
    uint64_t keys[XP_MAX_COLUMNS];
    xp_cell amounts[XP_MAX_COLUMNS];
    keys[0] = of->sample->event | (wanted ? 0 : XP_UNWANTED);
    for (uint32_t i = 1; i < hist->key_count; i++)
        keys[i] = wanted ? fact_of(of, &plan->keys[i - 1]) : 0;
    for (uint32_t i = 0; i < hist->field_count; i++)
        amounts[i] = amount_of(of, &plan->fields[i]);
    xp_hist_add(hist, keys, amounts);
}

static void add_branches(const xp_plan *plan, xp_hist *hist, subject of, bool wanted) {
    const xp_branch *branches = of.sample->branches;
    // Hardware that times no blocks leaves the newest one's cycles at zero too.
    if (!of.sample->branch_count || (plan->kind == XP_ROW_PER_BLOCK && !cycles_of(branches)))
        return;
    for (of.branch = branches; of.branch < branches + of.sample->branch_count; of.branch++) {
        of.period = plan->kind == XP_ROW_PER_BLOCK ? cycles_of(of.branch) : 1;
        if (of.period)
            add_row(plan, hist, &of, wanted);
    }
}

static inline void add_sample(xp_collector *self, unsigned worker, subject of) {
    const xp_sieve *sieve = &self->session->sieve;
    bool wanted = !sieve->by_task || xp_sieve_has_task(sieve, of.sample);
    of.period = of.sample->period;
    for (size_t i = 0; i < self->plan_count; i++) {
        const xp_plan *plan = &self->plans[i];
        xp_hist **share = &self->shares[worker * self->plan_count + i];
        if (!*share)
            *share = xp_hist_new_like(plan->hist);
        if (plan->kind == XP_ROW_PER_SAMPLE)
            add_row(plan, *share, &of, wanted);
        else
            add_branches(plan, *share, of, wanted);
    }
}

void xp_collector_add(xp_collector *self, xp_sample *sample, const uint32_t *given) {
    xp_resolver *resolver = xp_session_resolver(self->session, 0);
    add_sample(self, 0, (subject){self->session, resolver, sample, .given = given});
}

static void count_run(xp_collector *self, xp_run run, unsigned worker) {
    xp_session *session = self->session;
    xp_resolver *resolver = xp_session_resolver(session, worker);
    for (xp_sample sample; run.at < run.end; run.at += xp_record_size(run.at)) {
        __builtin_prefetch(run.at + 1024);
        if (xp_record_type(run.at) == PERF_RECORD_SAMPLE &&
            xp_session_decode(session, resolver, &run, &sample) &&
            xp_sieve_in_bounds(&session->sieve, &sample)) {
            xp_resolve_thread(resolver, &sample);
            add_sample(self, worker, (subject){session, resolver, &sample, .given = NULL});
        }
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
        xp_error_free(xp_session_next(self->session, &batch));
        for (uint32_t row = 0; row < batch.count; row++)
            xp_collector_add(self, &batch.rows[row], NULL);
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
    return session->horizon != UINT64_MAX;
}

void xp_collector_flush(xp_collector *self) {
    for (size_t i = self->plan_count; i < XP_MAX_WORKERS * self->plan_count; i++) {
        if (self->shares[i])
            xp_hist_merge(self->plans[i % self->plan_count].hist, self->shares[i]);
        xp_hist_free(self->shares[i]);
        self->shares[i] = NULL;
    }
}

xp_collector *xp_collector_new(xp_session *session, const xp_plan *plans, size_t count) {
    xp_collector *self = xp_alloc(1, sizeof *self);
    *self = (xp_collector){session, plans, count,
                           xp_alloc(XP_MAX_WORKERS * count, sizeof(xp_hist *)), false};
    for (size_t i = 0; i < count; i++)
        self->shares[i] = plans[i].hist;
    const xp_recording *recording = xp_session_recording(session);
    for (size_t i = 0; i < recording->event_count; i++)
        self->in_order |= (recording->events[i].sample_type & PERF_SAMPLE_READ) != 0;
    session->keeps_unwanted = true;
    return self;
}

void xp_collector_free(xp_collector *self) {
    for (size_t i = self->plan_count; i < XP_MAX_WORKERS * self->plan_count; i++)
        xp_hist_free(self->shares[i]);
    free(self->shares);
    free(self);
}
