// Keeps the threads' accounts without BPF. The records of context switches say when a thread waits,
// and a look at /proc in each round says where. Nothing says when it was woken, so the time from
// then until it gets a CPU counts as part of its wait.
#include "capture/records.h"
#include "capture/wall/blocked_thread.h"
#include "capture/wall/wall.h"

enum {
    MOST_POLLED = 64, // in one round
    // A wait this long spans a round, and is sure to be seen. Shorter ones are seen by chance.
    SURELY_SEEN_NS = 2 * XP_WALL_POLL_MS * 1000 * 1000,
};

typedef struct account {
    uint32_t pid, tid, cpu;
    xp_thread_state state;
    uint64_t born;
    uint64_t began, since; // of this state, and of the part of it that is not yet accounted for
    __u64 unreported[XP_THREAD_STATES];
    uint32_t holder;
    bool is_seen; // the place of this wait is known, or cannot be
    bool is_new;  // no switch has been seen, so its state is a guess
} account;

// How a record that is not a sample ends.
typedef struct record_end {
    uint32_t pid, tid;
    uint64_t time;
    uint32_t cpu, reserved;
    uint64_t id;
} record_end;

static account *find_account(const xp_wall *wall, uint32_t tid) {
    const xp_map_entry *entry = xp_map_find(&wall->accounts, tid);
    return entry ? entry->pointer : NULL;
}

static account *open_account(xp_wall *wall, uint32_t pid, uint32_t tid, xp_thread_state state,
                             uint64_t time) {
    xp_map_entry *entry = xp_map_ensure(&wall->accounts, tid);
    if (!entry->pointer) {
        entry->pointer = xp_alloc(1, sizeof(account));
        *(account *)entry->pointer = (account){
            .pid = pid, .tid = tid, .state = state, .born = time, .began = time, .since = time};
    }
    return entry->pointer;
}

void xp_wall_add_counter(xp_wall *wall, uint64_t id) {
    xp_map_ensure(&wall->counter_ids, id);
}

void xp_wall_add_thread(xp_wall *wall, int pid, int tid) {
    open_account(wall, pid, tid, XP_SLEEPING, xp_wall_now(wall))->is_new = true;
}

static xp_wall_report report_on(const account *thread, xp_thread_state state, uint64_t period,
                                uint64_t time) {
    // A thread is mostly preempted while it computes, so its last running stack stands for that.
    xp_thread_state place = state == XP_RUNNABLE ? XP_RUNNING : state;
    return (xp_wall_report){.period = period,
                            .ended = time,
                            .pid = thread->pid,
                            .tid = thread->tid,
                            .cpu = thread->cpu,
                            .state = state,
                            .recalls = place + 1};
}

// Accounts for the time up to now, in the thread's present state.
static void catch_up(xp_wall *wall, account *thread, uint64_t time, bool unfinished) {
    uint64_t stretch = time > thread->since ? time - thread->since : 0;
    __u64 *unreported = &thread->unreported[thread->state];
    uint64_t due = 0;
    thread->since += stretch;
    if (thread->state == XP_RUNNABLE) {
        due = xp_time_to_report(unreported, stretch, time - thread->born, wall->options.period);
    } else if (thread->state == XP_RUNNING || !thread->is_seen) {
        *unreported += stretch;
    } else if (time - thread->began >= SURELY_SEEN_NS) {
        due = stretch;
    } else { // it stands for the brief waits that were not seen
        due = stretch + *unreported;
        *unreported = 0;
    }
    xp_wall_report report = report_on(thread, thread->state, due, time);
    report.length = time - thread->began;
    report.unfinished = unfinished;
    report.holder = thread->holder;
    if (due)
        xp_wall_put_sample(wall, &report, time, (xp_raw_chain){0});
}

static void change_state(xp_wall *wall, account *thread, xp_thread_state state, uint64_t time) {
    bool is_missed =
        thread->state >= XP_SLEEPING && !thread->is_seen && time > thread->since + SURELY_SEEN_NS;
    if (is_missed) { // too long to be given another wait's stack
        xp_wall_report report = report_on(thread, thread->state, time - thread->since, time);
        report.length = report.period;
        report.recalls = XP_NO_STACK;
        thread->since = time;
        xp_wall_put_sample(wall, &report, time, (xp_raw_chain){0});
    }
    catch_up(wall, thread, time, false);
    thread->state = state;
    thread->began = time;
    thread->holder = 0;
    thread->is_seen = thread->is_new = false;
}

static void settle(xp_wall *wall, account *thread, uint64_t time, bool is_last) {
    catch_up(wall, thread, time, !is_last);
    for (unsigned state = 0; state < XP_THREAD_STATES; state++) {
        xp_wall_report report = report_on(thread, state, thread->unreported[state], time);
        report.is_last = is_last && state == XP_THREAD_STATES - 1;
        thread->unreported[state] = 0;
        xp_wall_put_sample(wall, &report, time, (xp_raw_chain){0});
    }
}

static void close_account(xp_wall *wall, account *thread, uint64_t time) {
    settle(wall, thread, time, true);
    xp_map_remove(&wall->accounts, thread->tid);
    free(thread);
}

void xp_wall_visit_accounts(xp_wall *wall, bool settles) {
    // Only a file's last round has seen every record up to the present.
    uint64_t time = settles ? xp_wall_now(wall) : wall->latest;
    for (size_t i = 0; i < wall->accounts.count; i++) {
        account *thread = wall->accounts.items[i].pointer;
        if (settles)
            settle(wall, thread, time, false);
        else if (thread->is_seen && time > thread->began + wall->options.piece)
            catch_up(wall, thread, time, true);
    }
}

// Looking at threads

static void poll_thread(xp_wall *wall, const account *thread) {
    xp_wall_report report = {.ended = xp_wall_now(wall), .pid = thread->pid, .tid = thread->tid};
    xp_blocked_thread blocked;
    xp_thread_sight sight = xp_look_at_thread((int)thread->pid, (int)thread->tid, &blocked);
    xp_stopped_thread stack = {.time = xp_wall_now(wall)};
    if (sight == XP_SEEN_RUNNING) {
        if (thread->is_new)
            xp_wall_send(wall, &report, &stack);
        return;
    }
    report.state = blocked.is_uninterruptible ? XP_WAITING_FOR_IO : XP_SLEEPING;
    report.call = blocked.call;
    stack.registers[XP_SAMPLED_SP] = blocked.sp;
    stack.registers[XP_SAMPLED_PC] = blocked.ip;
    if (blocked.sp) {
        xp_wall_send_blocked(wall, &report, &stack);
    } else {
        report.call.number = XP_IN_FOREIGN_CALL;
        xp_wall_send(wall, &report, &stack);
    }
}

// The accounts lag by a round or two, so a thread that seems to run may be waiting by now.
void xp_wall_poll_threads(xp_wall *wall) {
    size_t count = wall->accounts.count, polled = 0;
    for (size_t i = 0; i < count; i++) {
        const account *thread = wall->accounts.items[wall->next_polled++ % count].pointer;
        if (thread->is_seen)
            continue;
        poll_thread(wall, thread);
        if (!thread->is_new && ++polled == MOST_POLLED)
            break;
    }
    // An empty sighting keeps the accounts' time moving while no thread does anything.
    xp_wall_send(wall, &(xp_wall_report){0}, &(xp_stopped_thread){.time = xp_wall_now(wall)});
}

// A look counts if the thread was in one wait from before it began until it was taken.
void xp_wall_account_sighting(xp_wall *wall, xp_wall_report *report, uint64_t time,
                              xp_raw_chain chain) {
    account *thread = find_account(wall, report->tid);
    wall->latest = time;
    if (!thread || thread->state < XP_SLEEPING || thread->began > report->ended)
        return;
    if (report->state == XP_RUNNING && !thread->is_new)
        return;
    thread->state = report->state;
    thread->is_new = false;
    thread->is_seen = report->state != XP_RUNNING;
    thread->holder = report->holder;
    if (thread->is_seen)
        xp_wall_put_sample(wall, report, time, chain);
}

// Following the records

static void account_tick(xp_wall *wall, const uint8_t *record) {
    xp_sample_layout layout = {.fields.sample_type = wall->options.sample_type};
    xp_sample tick = xp_decode_sample(&layout, record);
    if (!tick.tid)
        return;
    account *thread = open_account(wall, tick.pid, tick.tid, XP_RUNNING, tick.time);
    if (thread->is_new)
        thread->state = XP_RUNNING;
    change_state(wall, thread, XP_RUNNING, tick.time);
    xp_wall_report report =
        report_on(thread, XP_RUNNING, thread->unreported[XP_RUNNING], tick.time);
    report.recalls = 0;
    thread->unreported[XP_RUNNING] = 0;
    xp_wall_put_sample(wall, &report, tick.time, (xp_raw_chain){tick.chain, tick.chain_count});
}

static void account_switch(xp_wall *wall, uint16_t misc, const record_end *end) {
    bool leaves = misc & PERF_RECORD_MISC_SWITCH_OUT;
    account *thread = find_account(wall, end->tid);
    if (!thread)
        return;
    xp_thread_state away = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? XP_RUNNABLE : XP_SLEEPING;
    if (leaves && thread->is_new)
        thread->state = XP_RUNNING;
    thread->cpu = end->cpu;
    change_state(wall, thread, leaves ? away : XP_RUNNING, end->time);
}

// A thread that execs takes over the id of its process, whose other threads have all ended.
static void account_exec(xp_wall *wall, const record_end *end) {
    for (size_t i = find_account(wall, end->tid) ? 0 : wall->accounts.count; i-- > 0;) {
        account *thread = wall->accounts.items[i].pointer;
        if (thread->pid == end->pid)
            close_account(wall, thread, end->time);
    }
    open_account(wall, end->pid, end->tid, XP_RUNNING, end->time);
}

bool xp_wall_account_record(xp_wall *wall, const uint8_t *record) {
    const struct perf_event_header *header = (const void *)record;
    const record_end *end = (const record_end *)(record + header->size) - 1;
    const xp_task_body *task = (const void *)(header + 1);
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        if (!xp_map_find(&wall->counter_ids, xp_load64(record + sizeof *header)))
            return false;
        account_tick(wall, record);
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        account_switch(wall, header->misc, end);
        return !wall->options.keeps_switches;
    case PERF_RECORD_FORK:
        if (wall->options.inherit)
            open_account(wall, task->pid, task->tid, XP_RUNNABLE, task->time);
        return false;
    case PERF_RECORD_COMM:
        if (header->misc & PERF_RECORD_MISC_COMM_EXEC)
            account_exec(wall, end);
        return false;
    case PERF_RECORD_EXIT:
        if (find_account(wall, task->tid))
            close_account(wall, find_account(wall, task->tid), task->time);
        return false;
    default:
        return false;
    }
}
