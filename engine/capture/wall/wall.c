// Sends reports through the unwinding stage, and takes them out of the round again.
#include "capture/wall/wall.h"

#include "base/clock.h"
#include "capture/unwinding.h"
#include "capture/wall/blocked_thread.h"

// Far above any id that the kernel gives a counter.
static const uint64_t CARRIER_ID = 1ULL << 62;

// How a carrier begins. After its chain comes its raw data: a 32-bit size, and the report.
typedef struct carrier_start {
    struct perf_event_header header;
    uint64_t id, ip;
    uint32_t pid, tid;
    uint64_t time, chain_count;
} carrier_start;

static void describe_carriers(xp_unwinding *unwinding, uint64_t registers) {
    xp_unwound_event event = {.unwinds = true, .has_pieces = true};
    event.attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                             PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                             PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.attr.sample_regs_user = registers;
    uint32_t number = xp_unwinding_add_event(unwinding, &event);
    xp_unwinding_add_counter(unwinding, number, CARRIER_ID, CARRIER_ID);
}

xp_wall *xp_wall_new(const xp_wall_options *options, xp_unwinding *unwinding) {
    xp_wall *wall = xp_alloc(1, sizeof *wall);
    wall->options = *options;
    wall->unwinding = unwinding;
    xp_output_init(&wall->carrier, -1);
    xp_output_init(&wall->samples, -1);
    return wall;
}

static void free_entries(xp_map *map) {
    for (size_t i = 0; i < map->count; i++)
        free(map->items[i].pointer);
    xp_map_deinit(map);
}

void xp_wall_free(xp_wall *wall) {
    ring_buffer__free(wall->captures);
    xp_bpf_close(&wall->bpf);
    free_entries(&wall->last_stacks);
    free_entries(&wall->accounts);
    xp_map_deinit(&wall->counter_ids);
    xp_output_deinit(&wall->carrier);
    xp_output_deinit(&wall->samples);
    free(wall);
}

xp_wall_totals xp_wall_totals_so_far(const xp_wall *wall) {
    return wall->totals;
}

xp_error *xp_wall_start(xp_wall *wall, const int *cpus, size_t cpu_count) {
    describe_carriers(wall->unwinding, wall->options.registers);
    wall->start = xp_wall_now(wall) + wall->options.delay;
    return wall->captures ? xp_wall_attach(wall, cpus, cpu_count) : NULL;
}

uint64_t xp_wall_now(const xp_wall *wall) {
    return xp_monotonic_ns() + wall->options.clock_offset;
}

static void load_carrier(xp_stopped_thread *thread, const xp_wall_report *report) {
    thread->id = CARRIER_ID;
    thread->pid = (int32_t)report->pid;
    thread->tid = (int32_t)report->tid;
    thread->cpu = (int32_t)report->cpu;
    thread->payload = report;
    thread->payload_size = sizeof *report;
}

void xp_wall_send(xp_wall *wall, const xp_wall_report *report, xp_stopped_thread *thread) {
    load_carrier(thread, report);
    wall->carrier.size = 0;
    xp_put_thread_sample(&wall->carrier, wall->unwinding, thread);
    xp_unwinding_add(wall->unwinding, wall->carrier.bytes, wall->carrier.size, thread->cpu);
}

bool xp_wall_send_blocked(xp_wall *wall, xp_wall_report *report, xp_stopped_thread *thread) {
    report->holder = xp_mutex_holder((int)report->pid, (int)report->tid, &report->call);
    load_carrier(thread, report);
    xp_stack_copy *sample = xp_sample_stopped_thread(wall->unwinding, thread);
    bool has_stayed = xp_is_blocked_at(thread->pid, thread->tid, thread->registers[XP_SAMPLED_SP]);
    if (has_stayed)
        xp_unwinding_add_stopped(wall->unwinding, sample);
    else
        xp_stack_copies_free(sample);
    return has_stayed;
}

static bool is_visit_due(xp_wall *wall, bool settles) {
    uint64_t now = xp_wall_now(wall);
    bool due = settles || now >= wall->next_visit;
    if (due)
        wall->next_visit = now + wall->options.piece;
    return due;
}

void xp_wall_collect(xp_wall *wall, bool settles) {
    if (wall->captures)
        xp_wall_collect_captures(wall, is_visit_due(wall, settles), settles);
    else
        xp_wall_poll_threads(wall);
}

static bool is_carrier(const uint8_t *record) {
    const carrier_start *start = (const void *)record;
    return start->header.type == PERF_RECORD_SAMPLE && start->id == CARRIER_ID;
}

static void unload_carrier(xp_wall *wall, const uint8_t *record) {
    const carrier_start *start = (const void *)record;
    xp_raw_chain chain = {record + sizeof *start, start->chain_count};
    xp_wall_report report;
    memcpy(&report, chain.words + 8 * start->chain_count + sizeof(uint32_t), sizeof report);
    if (wall->captures)
        xp_wall_put_sample(wall, &report, start->time, chain);
    else
        xp_wall_account_sighting(wall, &report, start->time, chain);
}

void xp_wall_finish_round(xp_wall *wall, xp_output *round, bool settles) {
    wall->samples.size = 0;
    for (size_t at = 0; at < round->size;) {
        const uint8_t *record = (const uint8_t *)round->bytes + at;
        at += xp_record_size(record);
        if (is_carrier(record))
            unload_carrier(wall, record);
        else if (wall->captures || !xp_wall_account_record(wall, record))
            xp_put(&wall->samples, record, xp_record_size(record));
    }
    if (!wall->captures && is_visit_due(wall, settles))
        xp_wall_visit_accounts(wall, settles);
    xp_output finished = wall->samples;
    wall->samples = *round;
    *round = finished;
}
