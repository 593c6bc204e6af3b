#include "xperf/counts.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

// Counters that are never multiplexed differ only by the moments between their being switched on.
enum { SKEW_NS = 100000, MOST_CORE_TYPES = 8 };

typedef struct counter {
    xp_reading now, reported;
    bool exists;
} counter;

struct xp_counts {
    xp_counted_event *events;
    uint32_t event_count;
    counter *counters; // place by place
    size_t capacity;
    struct {
        bool *items; // whether each is a task
        size_t count, capacity;
    } places;
    struct {
        uint32_t *items;
        size_t count, capacity;
    } removed;
};

xp_counts *xp_counts_new(const xp_counted_event *events, uint32_t event_count) {
    xp_counts *counts = xp_alloc(1, sizeof *counts);
    counts->events = xp_alloc(event_count + 1, sizeof *events);
    counts->event_count = event_count;
    memcpy(counts->events, events, event_count * sizeof *events);
    for (uint32_t i = 0; i < event_count; i++)
        if (events[i].core_type > MOST_CORE_TYPES)
            counts->events[i].core_type = 0;
    return counts;
}

void xp_counts_free(xp_counts *counts) {
    free(counts->events);
    free(counts->counters);
    free(counts->places.items);
    free(counts->removed.items);
    free(counts);
}

static counter *counters_of(const xp_counts *counts, uint32_t place) {
    return &counts->counters[(size_t)(place - 1) * counts->event_count];
}

uint32_t xp_counts_add_place(xp_counts *counts, bool is_task) {
    uint32_t place;
    if (counts->removed.count) {
        place = counts->removed.items[--counts->removed.count];
    } else {
        (void)XP_APPEND(counts->places);
        place = (uint32_t)counts->places.count;
        counts->counters = xp_reserve(counts->counters, &counts->capacity,
                                      (size_t)place * counts->event_count + 1, sizeof(counter));
    }
    counts->places.items[place - 1] = is_task;
    memset(counters_of(counts, place), 0, counts->event_count * sizeof(counter));
    return place;
}

void xp_counts_remove_place(xp_counts *counts, uint32_t place) {
    *XP_APPEND(counts->removed) = place;
}

uint32_t xp_counts_counter(xp_counts *counts, uint32_t place, uint32_t event) {
    counters_of(counts, place)[event - 1].exists = true;
    return (place - 1) * counts->event_count + event;
}

xp_reading *xp_counts_reading(xp_counts *counts, uint32_t place, uint32_t event) {
    counter *own = &counters_of(counts, place)[event - 1];
    return own->exists ? &own->now : NULL;
}

// The kernel's clock for a cgroup can leap by all the time since anything last counted in it, and
// sometimes only for the time enabled, which looks like multiplexing.
static void undo_leap(xp_reading *reading, uint64_t age, bool always_runs) {
    uint64_t leap = reading->enabled > age ? reading->enabled - age : 0;
    reading->enabled -= leap;
    if (reading->running > age)
        reading->running = reading->running > leap ? reading->running - leap : 1;
    if (always_runs)
        reading->enabled = reading->running;
}

void xp_counts_store(xp_counts *counts, const uint32_t *counters, const xp_reading *readings,
                     uint32_t count, uint64_t age) {
    for (uint32_t i = 0; i < count; i++) {
        if (!counters[i])
            continue;
        const xp_counted_event *event = &counts->events[(counters[i] - 1) % counts->event_count];
        xp_reading *reading = &counts->counters[counters[i] - 1].now;
        *reading = readings[i];
        if (event->in_cgroup)
            undo_leap(reading, age, event->always_runs);
    }
}

static uint64_t growth(uint64_t now, uint64_t before) {
    return now > before ? now - before : 0;
}

static xp_reading change_of(const counter *own, const xp_counted_event *event, bool whole) {
    if (whole)
        return own->now;
    return (xp_reading){
        .value = event->snapshot ? own->now.value : growth(own->now.value, own->reported.value),
        .enabled = growth(own->now.enabled, own->reported.enabled),
        .running = growth(own->now.running, own->reported.running),
    };
}

// The running times of a task's counters on one type of core.
typedef struct core_time {
    double longest, shortest;
    bool counted;
} core_time;

static bool took_turns(const core_time *core) {
    return core->longest - core->shortest > SKEW_NS;
}

// A task's counter on one type of core stays enabled while the task runs on another, so it looks
// multiplexed. It has to be scaled to the time that the task spent on its own type, which the
// kernel does not tell. The running times do: whatever they leave unexplained was spent waiting on
// the types whose counters took turns, or else on a type that has no counter.
static void divide_among_core_types(const xp_counts *counts, const xp_count_columns *columns,
                                    uint32_t first, uint32_t end) {
    core_time cores[MOST_CORE_TYPES + 1] = {0};
    double enabled = 0, explained = 0, in_turns = 0;
    uint32_t all_types = 0, counted_types = 0;
    for (uint32_t row = first; row < end; row++) {
        const xp_counted_event *event = &counts->events[columns->event[row] - 1];
        if (!event->core_type)
            continue;
        core_time *core = &cores[event->core_type];
        double running = columns->running[row];
        *core = (core_time){fmax(core->longest, running),
                            core->counted ? fmin(core->shortest, running) : running, true};
        enabled = fmax(enabled, columns->enabled[row]);
        all_types = event->core_types;
    }
    for (size_t i = 1; i < XP_LENGTH(cores); i++) {
        counted_types += cores[i].counted;
        explained += cores[i].longest;
        in_turns += took_turns(&cores[i]) ? cores[i].longest : 0;
    }
    for (uint32_t row = first; row < end && counted_types; row++) {
        const core_time *core = &cores[counts->events[columns->event[row] - 1].core_type];
        if (!core->counted)
            continue;
        double share = 0;
        if (in_turns > 0)
            share = took_turns(core) ? core->longest / in_turns : 0;
        else if (counted_types >= all_types)
            share = explained > 0 ? core->longest / explained : 1;
        double time = core->longest + fmax(enabled - explained, 0) * share;
        bool waited = time - columns->running[row] > fmin(SKEW_NS, time / 1000);
        columns->enabled[row] = waited ? time : columns->running[row];
    }
}

static void scale(const xp_counts *counts, const xp_count_columns *columns, uint32_t rows) {
    for (uint32_t row = 0; row < rows; row++) {
        double enabled = columns->enabled[row], running = columns->running[row];
        if (running > 0 && running < enabled && !counts->events[columns->event[row] - 1].snapshot)
            columns->value[row] = round(columns->value[row] * enabled / running);
    }
}

xp_count_result xp_counts_take(xp_counts *counts, const xp_count_request *request,
                               const xp_count_columns *columns) {
    xp_count_result result = {.task_ns = -1};
    for (uint32_t i = 0; i < request->place_count; i++) {
        counter *own = counters_of(counts, request->places[i]);
        bool is_task = counts->places.items[request->places[i] - 1];
        uint32_t first = result.rows;
        double enabled = 0;
        for (uint32_t event = 0; event < counts->event_count; event++) {
            if (!own[event].exists)
                continue;
            xp_reading change = change_of(&own[event], &counts->events[event], request->whole);
            if (!request->whole)
                own[event].reported = own[event].now;
            uint32_t row = result.rows++;
            columns->scope[row] = request->scopes[i];
            columns->event[row] = event + 1;
            columns->value[row] = (double)change.value;
            columns->enabled[row] = (double)change.enabled;
            columns->running[row] = (double)change.running;
            columns->cpus[row] = !is_task;
            enabled = fmax(enabled, (double)change.enabled);
        }
        if (is_task && result.rows > first) {
            result.task_ns = fmax(result.task_ns, 0) + enabled;
            divide_among_core_types(counts, columns, first, result.rows);
        }
    }
    if (request->scales)
        scale(counts, columns, result.rows);
    return result;
}

bool xp_counts_is_busy(const xp_counts *counts, uint32_t place, bool whole) {
    const counter *own = counters_of(counts, place);
    for (uint32_t event = 0; event < counts->event_count; event++)
        if (change_of(&own[event], &counts->events[event], whole).value)
            return true;
    return false;
}
