#include "hist/facts.h"

#include "samples/stack_ids.h"

static uint64_t field_value(xp_resolver *resolver, const xp_sample *sample,
                            const xp_trace_field *field) {
    uint64_t value = 0;
    if (field && xp_trace_field_is_unread(field, sample->raw, sample->raw_size)) {
        value = XP_UNREAD_VALUE;
    } else if (field && field->kind == XP_TRACE_NUMBER) {
        xp_trace_field_number(field, sample->raw, sample->raw_size, &value);
    } else if (field) {
        size_t length = 0;
        const char *bytes = xp_trace_field_bytes(field, sample->raw, sample->raw_size, &length);
        bool is_list = bytes && field->kind == XP_TRACE_STRINGS;
        XP_AUTOFREE char *joined = is_list ? xp_trace_join_strings(bytes, &length) : NULL;
        bytes = is_list ? joined : bytes;
        value = xp_resolve_string(resolver, bytes ? bytes : "", bytes ? length : 0);
    }
    return value;
}

static uint64_t leader_of(const xp_subjects *all, const xp_sample *sample) {
    xp_sample leader = {.pid = sample->pid, .tid = sample->pid, .moment = sample->moment};
    xp_resolve_thread(all->resolver, &leader);
    return xp_session_thread_of(all->session, &leader);
}

static uint64_t branch_fact(xp_resolver *resolver, const xp_subject *of, xp_fact fact) {
    static const xp_branch_flags outcome = {
        .mispredicted = 1, .predicted = 1, .in_transaction = 1, .aborted = 1};
    const xp_branch *branch = of->branch;
    if (!branch)
        return 0;
    if (fact == XP_FACT_BRANCH_FLAGS)
        return branch->flags.bits & outcome.bits;
    if (fact == XP_FACT_BRANCH_CYCLES)
        return branch->flags.cycles;
    if (fact == XP_FACT_BLOCK_START && ++branch == of->sample->branches + of->sample->branch_count)
        return 0;
    return xp_resolve_any(resolver, of->sample,
                          fact == XP_FACT_BRANCH_FROM ? branch->from : branch->to);
}

static inline __attribute__((always_inline)) uint64_t
fact_of(const xp_subjects *all, const xp_subject *of, const xp_fact_column *column, xp_fact fact) {
    xp_sample *sample = of->sample;
    switch (fact) {
    case XP_FACT_COMM:
        return sample->comm;
    case XP_FACT_THREAD:
        return xp_session_thread_of(all->session, sample);
    case XP_FACT_LEADER:
        return leader_of(all, sample);
    case XP_FACT_CPU:
        return (uint32_t)sample->cpu;
    case XP_FACT_MODE:
        return xp_sample_mode(sample);
    case XP_FACT_IP:
        return !of->branch ? sample->ip : all->are_blocks ? of->branch->from : of->branch->to;
    case XP_FACT_LOCATION:
        return sample->location;
    case XP_FACT_STACK:
        return sample->stack;
    case XP_FACT_TIME: {
        uint64_t start = all->session->totals.start_time;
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
        return xp_resolve_any(all->resolver, sample, sample->addr);
    case XP_FACT_DATA_SOURCE:
        return sample->data_src;
    case XP_FACT_PHYSICAL_ADDRESS:
        return sample->phys_addr;
    case XP_FACT_CGROUP:
        return sample->cgroup;
    case XP_FACT_FIELD:
        return field_value(all->resolver, sample, column->fields[sample->event]);
    case XP_FACT_PAYLOAD:
        if (sample->raw_size < XP_COMMON_PAYLOAD)
            return xp_resolve_string(all->resolver, "", 0);
        return xp_resolve_string(all->resolver, (const char *)sample->raw + XP_COMMON_PAYLOAD,
                                 sample->raw_size - XP_COMMON_PAYLOAD);
    case XP_FACT_GIVEN:
        return of->given[column->step];
    default:
        return branch_fact(all->resolver, of, fact);
    }
}

static inline __attribute__((always_inline)) void read_each(const xp_subjects *all,
                                                            const xp_fact_column *column,
                                                            xp_fact fact, uint64_t *values,
                                                            size_t stride) {
    for (size_t i = 0, count = all->count; i < count; i++)
        values[i * stride] = fact_of(all, &all->items[i], column, fact);
}

static void resolve_locations(const xp_subjects *subjects) {
    xp_resolver *resolver = subjects->resolver;
    xp_place places[XP_HIST_BATCH];
    size_t count = subjects->count;
    for (size_t i = 0; i < count; i++)
        places[i] = xp_place_of_ip(resolver, subjects->items[i].sample);
    for (size_t i = 0; i < count; i++)
        xp_prefetch_place(resolver, places[i]);
    for (size_t i = 0; i < count; i++)
        subjects->items[i].sample->location = xp_location_at(resolver, places[i]);
}

static void resolve_stacks(const xp_subjects *subjects) {
    _Static_assert((int)XP_HIST_BATCH <= (int)XP_STACK_BATCH, "a batch's stacks go together");
    xp_sample *samples[XP_HIST_BATCH];
    size_t count = 0;
    for (size_t i = 0; i < subjects->count; i++) {
        xp_sample *sample = subjects->items[i].sample;
        if (!sample->stack && (!count || samples[count - 1] != sample))
            samples[count++] = sample;
    }
    xp_resolve_stacks(subjects->resolver, samples, count, true);
}

void xp_read_facts(const xp_subjects *subjects, const xp_fact_column *column, uint64_t *values,
                   size_t stride) {
    // Nearly every report has these three, so each gets a loop with no decision in it.
    if (column->fact == XP_FACT_COMM) {
        read_each(subjects, column, XP_FACT_COMM, values, stride);
    } else if (column->fact == XP_FACT_PERIOD) {
        read_each(subjects, column, XP_FACT_PERIOD, values, stride);
    } else if (column->fact == XP_FACT_LOCATION) {
        resolve_locations(subjects);
        read_each(subjects, column, XP_FACT_LOCATION, values, stride);
    } else {
        if (column->fact == XP_FACT_STACK)
            resolve_stacks(subjects);
        read_each(subjects, column, column->fact, values, stride);
    }
}
