// Writes a report as a sample of the event `wall`, and remembers each thread's last stacks for the
// reports that come without one.
#include <stdio.h>

#include "capture/wall/wait_kind.h"
#include "capture/wall/wall.h"

// The leaves lie in the last two megabytes of the address space, where no kernel has code.
static const uint64_t FIRST_LEAF = 0xffffffffffe00000;
enum { LEAF_SIZE = 16, LONGEST_CHAIN = 8000 };

static const char *const STATE_NAMES[XP_THREAD_STATES] = {"running", "runnable", "sleeping", "io"};

// Where a thread was.
typedef struct thread_place {
    xp_wait_kind wait;
    uint64_t futex;
    uint32_t count;
    uint8_t words[];
} thread_place;

// The fields of a sample that come before its chain.
typedef struct sample_start {
    struct perf_event_header header;
    uint64_t id, ip;
    uint32_t pid, tid;
    uint64_t time, addr;
    uint32_t cpu, reserved;
    uint64_t period, chain_count;
} sample_start;

typedef struct __attribute__((packed)) sample_raw_data {
    uint32_t size;
    uint16_t format_id, flags;
    int32_t tid;
    xp_wall_fields fields;
    uint32_t padding;
} sample_raw_data;

static uint64_t leaf_of(xp_wait_kind wait) {
    return FIRST_LEAF + LEAF_SIZE * wait;
}

void xp_wall_name_leaves(xp_writer *writer) {
    for (xp_wait_kind wait = XP_WAIT_CPU; wait < XP_WAIT_KINDS; wait++) {
        struct {
            uint64_t address;
            uint32_t size;
            uint16_t type, flags;
            char name[32];
        } symbol = {leaf_of(wait), LEAF_SIZE, PERF_RECORD_KSYMBOL_TYPE_BPF, 0, ""};
        snprintf(symbol.name, sizeof symbol.name, wait == XP_WAIT_UNSAMPLED ? "[%s]" : "[wait:%s]",
                 xp_wait_name(wait));
        xp_writer_put(writer, PERF_RECORD_KSYMBOL, 0, &symbol, sizeof symbol);
    }
}

static uint64_t place_key(uint32_t tid, unsigned state) {
    return (uint64_t)tid * XP_THREAD_STATES + state;
}

static const thread_place *remember(xp_wall *wall, const xp_wall_report *report,
                                    xp_raw_chain chain) {
    xp_map_entry *entry = xp_map_ensure(&wall->last_stacks, place_key(report->tid, report->state));
    size_t count = chain.count < LONGEST_CHAIN ? chain.count : LONGEST_CHAIN;
    thread_place *place = entry->pointer = xp_resize(entry->pointer, 1, sizeof *place + 8 * count);
    bool is_blocked = report->state >= XP_SLEEPING;
    place->wait = is_blocked ? xp_wait_kind_of(&report->call) : XP_WAIT_NONE;
    place->futex = is_blocked ? xp_futex_of(&report->call) : 0;
    place->count = count;
    if (count)
        memcpy(place->words, chain.words, 8 * count);
    return place;
}

static const thread_place *recall(const xp_wall *wall, const xp_wall_report *report) {
    static const thread_place NOWHERE = {.wait = XP_WAIT_UNSAMPLED};
    if (report->recalls == XP_NO_STACK)
        return &NOWHERE;
    const xp_map_entry *entry =
        xp_map_find(&wall->last_stacks, place_key(report->tid, report->recalls - 1));
    return entry ? entry->pointer : &NOWHERE;
}

static void forget(xp_wall *wall, uint32_t tid) {
    for (unsigned state = 0; state < XP_THREAD_STATES; state++) {
        const xp_map_entry *entry = xp_map_find(&wall->last_stacks, place_key(tid, state));
        if (entry) {
            free(entry->pointer);
            xp_map_remove(&wall->last_stacks, place_key(tid, state));
        }
    }
}

// A vfork is uninterruptible, and a thread's end is, but neither waits for I/O.
static xp_thread_state state_of(const xp_wall_report *report, xp_wait_kind wait) {
    return report->state == XP_WAITING_FOR_IO && wait == XP_WAIT_CHILD ? XP_SLEEPING
                                                                       : report->state;
}

static void write_sample(xp_wall *wall, const xp_wall_report *report, uint64_t time,
                         uint64_t period, const thread_place *place) {
    xp_wait_kind wait = report->state == XP_RUNNABLE ? XP_WAIT_CPU : place->wait;
    // The least chain is a mark and an address.
    if (wait == XP_WAIT_NONE && place->count < 2)
        wait = XP_WAIT_UNSAMPLED;
    uint64_t leaf[2] = {PERF_CONTEXT_KERNEL, leaf_of(wait)};
    bool has_leaf = wait != XP_WAIT_NONE;
    bool begins_in_kernel =
        place->count && xp_load64(place->words) == (uint64_t)PERF_CONTEXT_KERNEL;
    size_t skipped = has_leaf && begins_in_kernel;

    sample_start start = {
        .header.type = PERF_RECORD_SAMPLE,
        .header.misc =
            has_leaf || begins_in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        .id = wall->options.id,
        .ip = has_leaf ? leaf[1] : xp_load64(place->words + 8),
        .pid = report->pid,
        .tid = report->tid,
        .time = time,
        .addr = report->state == XP_RUNNABLE ? 0 : place->futex,
        .cpu = report->cpu,
        .period = period,
        .chain_count = (has_leaf ? 2 : 0) + place->count - skipped,
    };
    sample_raw_data raw = {
        .size = sizeof raw - sizeof raw.size,
        .format_id = wall->options.format_id,
        .tid = (int32_t)report->tid,
        .fields = {.length = report->length,
                   .delay = time > report->ended ? time - report->ended : 0,
                   .waker = (int32_t)report->waker,
                   .holder = (int32_t)report->holder,
                   .finished = !report->unfinished},
    };
    strcpy(raw.fields.state, STATE_NAMES[state_of(report, wait)]);
    strcpy(raw.fields.wait, xp_wait_name(report->state == XP_RUNNING ? XP_WAIT_NONE : wait));
    start.header.size = sizeof start + 8 * start.chain_count + sizeof raw;
    xp_put(&wall->samples, &start, sizeof start);
    xp_put(&wall->samples, leaf, has_leaf ? sizeof leaf : 0);
    xp_put(&wall->samples, place->words + 8 * skipped, 8 * (place->count - skipped));
    xp_put(&wall->samples, &raw, sizeof raw);
}

void xp_wall_put_sample(xp_wall *wall, const xp_wall_report *report, uint64_t time,
                        xp_raw_chain chain) {
    const thread_place *place =
        report->recalls ? recall(wall, report) : remember(wall, report, chain);
    uint64_t recorded = report->ended > wall->start ? report->ended - wall->start : 0;
    uint64_t period = report->period < recorded ? report->period : recorded;
    if (period && !(wall->options.waits_only && report->state == XP_RUNNING))
        write_sample(wall, report, time, period, place);
    if (report->state != XP_RUNNING) {
        wall->totals.waiting += period;
        wall->totals.waiting_without_stack += place->count ? 0 : period;
    }
    if (report->is_last)
        forget(wall, report->tid);
}
