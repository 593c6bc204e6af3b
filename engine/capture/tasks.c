#include "xperf/tasks.h"

#include <string.h>

#include "base/map.h"
#include "capture/records.h"
#include "perfdata/format.h"

// The kernel tells of a loss only along with a later record, and there may be none. So a ring that
// has less room than this is taken to have overflowed.
enum { LONGEST_RECORD = 128 };

typedef struct tracked_task {
    xp_task shown;
    int32_t id;        // its tid, or after an exec its pid
    uint32_t reports;  // how many rings have reported its exit
    bool *reported_in; // by ring
    uint64_t last_exec, last_mapping;
    bool changed, stale;
} tracked_task;

typedef struct task_record {
    uint64_t time;
    uint32_t type, arrival, ring;
    int32_t pid, tid, parent;
    bool is_exec;
    union {
        char comm[16];
        xp_reading reading;
    };
} task_record;

typedef struct task_ring {
    xp_ring *ring;
    int event;
} task_ring;

typedef struct task_list {
    tracked_task **items;
    size_t count, capacity;
} task_list;

struct xp_tasks {
    xp_tasks_options options;
    xp_map by_id;
    task_list all, changed;
    struct {
        task_record *items;
        size_t count, capacity;
    } waiting;
    struct {
        task_ring *items;
        size_t count, capacity;
    } rings;
    uint32_t born, reporting_rings, events;
    uint64_t exit_count;
    xp_dropped_programs dropped; // among the tasks that have been forgotten
    bool lost;
};

xp_tasks *xp_tasks_new(void) {
    return xp_alloc(1, sizeof(xp_tasks));
}

void xp_tasks_start(xp_tasks *tasks, xp_tasks_options options) {
    tasks->options = options;
}

static void free_task(tracked_task *task) {
    free(task->shown.counts);
    free(task->reported_in);
    free(task);
}

void xp_tasks_free(xp_tasks *tasks) {
    if (!tasks)
        return;
    for (size_t i = 0; i < tasks->all.count; i++)
        free_task(tasks->all.items[i]);
    xp_map_deinit(&tasks->by_id);
    free((void *)tasks->all.items);
    free((void *)tasks->changed.items);
    free(tasks->waiting.items);
    free(tasks->rings.items);
    free(tasks);
}

static tracked_task *find(const xp_tasks *tasks, int32_t tid) {
    const xp_map_entry *entry = xp_map_find(&tasks->by_id, (uint32_t)tid);
    return entry ? entry->pointer : NULL;
}

static void note_change(xp_tasks *tasks, tracked_task *task) {
    if (tasks->options.lists_changes && !task->changed) {
        task->changed = true;
        *XP_APPEND(tasks->changed) = task;
    }
}

static tracked_task *add(xp_tasks *tasks, int32_t pid, int32_t tid, const char *comm, bool late) {
    tracked_task *task = xp_alloc(1, sizeof *task);
    task->shown = (xp_task){.serial = ++tasks->born, .pid = pid, .tid = tid, .late = late};
    task->id = tid;
    if (comm)
        memcpy(task->shown.comm, comm, strnlen(comm, sizeof task->shown.comm - 1));
    xp_map_ensure(&tasks->by_id, (uint32_t)tid)->pointer = task;
    *XP_APPEND(tasks->all) = task;
    note_change(tasks, task);
    return task;
}

const xp_task *xp_tasks_add(xp_tasks *tasks, int32_t pid, int32_t tid, const char *comm,
                            bool late) {
    tracked_task *known = find(tasks, tid);
    return &(known && !known->shown.ended ? known : add(tasks, pid, tid, comm, late))->shown;
}

const xp_task *xp_tasks_find(const xp_tasks *tasks, int32_t tid) {
    const tracked_task *task = find(tasks, tid);
    return task ? &task->shown : NULL;
}

int *xp_tasks_running(const xp_tasks *tasks, size_t *count) {
    int *tids = xp_alloc(tasks->by_id.count + 1, sizeof *tids);
    *count = 0;
    for (size_t i = 0; i < tasks->by_id.count; i++) {
        const tracked_task *task = tasks->by_id.items[i].pointer;
        if (!task->shown.ended)
            tids[(*count)++] = task->id;
    }
    return tids;
}

static uint64_t time_of(const xp_tasks *tasks, const struct perf_event_header *header) {
    if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT)
        return ((const xp_task_body *)(header + 1))->time;
    uint64_t from_time = tasks->options.sample_type & XP_SAMPLE_ID_FIELDS & ~PERF_SAMPLE_TID;
    const uint64_t *end = (const void *)((const char *)header + header->size);
    return end[-__builtin_popcountll(from_time)];
}

static void gather(xp_tasks *tasks, const struct perf_event_header *header, uint32_t ring) {
    const uint64_t *words = (const uint64_t *)header;
    const int32_t *ids = (const int32_t *)(header + 1);
    task_record record = {.type = header->type, .ring = ring};
    if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
        const xp_task_body *body = (const void *)ids;
        record.tid = (int32_t)body->tid;
        record.parent = (int32_t)body->parent_tid;
    } else if (header->type == PERF_RECORD_COMM) {
        const char *comm = (const char *)&words[2];
        record.tid = ids[1];
        record.is_exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
        memcpy(record.comm, comm, strnlen(comm, sizeof record.comm - 1));
    } else if (header->type == PERF_RECORD_MMAP2) {
        record.tid = ids[1];
    } else if (header->type == PERF_RECORD_READ && ring < tasks->rings.count) {
        record.tid = ids[1];
        record.reading = (xp_reading){words[2], words[3], words[4]};
    } else {
        tasks->lost |= header->type == PERF_RECORD_LOST;
        return;
    }
    record.pid = ids[0];
    record.time = time_of(tasks, header);
    record.arrival = (uint32_t)tasks->waiting.count;
    *XP_APPEND(tasks->waiting) = record;
}

void xp_tasks_gather(xp_tasks *tasks, const void *record) {
    if (tasks->options.sample_type)
        gather(tasks, record, UINT32_MAX);
}

void xp_tasks_add_ring(xp_tasks *tasks, xp_ring *ring, int event) {
    *XP_APPEND(tasks->rings) = (task_ring){ring, event};
    tasks->reporting_rings += event >= 0;
    if (event >= (int)tasks->events)
        tasks->events = event + 1;
}

static void gather_ring(xp_tasks *tasks, uint32_t index) {
    xp_ring *ring = tasks->rings.items[index].ring;
    uint64_t start = ring->position;
    for (const struct perf_event_header *header; (header = xp_ring_peek(ring));)
        gather(tasks, header, index);
    xp_ring_release(ring);
    tasks->lost |= ring->position - start + LONGEST_RECORD > ring->size;
}

static void apply_fork(xp_tasks *tasks, const task_record *record) {
    const tracked_task *known = find(tasks, record->tid), *parent = find(tasks, record->parent);
    // Its exit may have been applied already. A thread that has an event twice is born twice.
    bool is_known =
        known && (known->shown.ended ? known->shown.ended >= record->time : !tasks->lost);
    if (tasks->options.follows_forks && !is_known)
        add(tasks, record->pid, record->tid, parent ? parent->shown.comm : NULL, true);
}

// A thread that execs ends the others of its process, and takes over the first one's id.
static tracked_task *take_over(xp_tasks *tasks, int32_t pid) {
    for (size_t i = tasks->all.count; i-- > 0;) {
        tracked_task *task = tasks->all.items[i];
        if (task->shown.pid == pid && !task->shown.ended) {
            xp_map_remove(&tasks->by_id, (uint32_t)task->id);
            xp_map_ensure(&tasks->by_id, (uint32_t)pid)->pointer = task;
            task->id = pid;
            return task;
        }
    }
    return add(tasks, pid, pid, NULL, true);
}

// Each of a thread's counters follows it on one CPU, and stays enabled while it runs elsewhere.
static void apply_report(xp_tasks *tasks, tracked_task *task, const task_record *record) {
    int event = tasks->rings.items[record->ring].event;
    if (event < 0 || !task->shown.late)
        return;
    if (!task->shown.counts) {
        task->reported_in = xp_alloc(tasks->rings.count, sizeof *task->reported_in);
        task->shown.counts = xp_alloc(tasks->events, sizeof *task->shown.counts);
    }
    if (!task->reported_in || task->reported_in[record->ring])
        return;
    task->reported_in[record->ring] = true;
    xp_reading *total = &task->shown.counts[event];
    total->value += record->reading.value;
    total->running += record->reading.running;
    if (record->reading.enabled > total->enabled)
        total->enabled = record->reading.enabled;
    if (++task->reports < tasks->reporting_rings)
        return;
    task->shown.reported = true;
    free(task->reported_in);
    task->reported_in = NULL;
    note_change(tasks, task);
}

static void apply(xp_tasks *tasks, const task_record *record) {
    if (record->type == PERF_RECORD_FORK) {
        apply_fork(tasks, record);
        return;
    }
    tracked_task *task = find(tasks, record->tid);
    if (!task && record->type == PERF_RECORD_COMM && !record->is_exec)
        return; // one of the target's threads has renamed another, which is not followed
    if (!task)
        task = add(tasks, record->pid, record->tid, NULL, true);
    if (record->type == PERF_RECORD_READ) {
        apply_report(tasks, task, record);
        return;
    }
    if (record->type == PERF_RECORD_MMAP2) {
        if (record->time > task->last_mapping)
            task->last_mapping = record->time;
        return;
    }
    if (record->type == PERF_RECORD_EXIT) {
        task->shown.ended = record->time;
        tasks->exit_count++;
    } else {
        if (record->is_exec && task->shown.ended && task->shown.ended < record->time)
            task = take_over(tasks, record->pid);
        if (record->is_exec && record->time > task->last_exec)
            task->last_exec = record->time;
        memcpy(task->shown.comm, record->comm, sizeof record->comm);
    }
    note_change(tasks, task);
}

static int compare_records(const void *left, const void *right) {
    const task_record *a = left, *b = right;
    return a->time != b->time ? XP_COMPARE(a->time, b->time) : XP_COMPARE(a->arrival, b->arrival);
}

void xp_tasks_update(xp_tasks *tasks, uint64_t horizon) {
    for (uint32_t i = 0; i < tasks->rings.count; i++)
        gather_ring(tasks, i);
    task_record *records = tasks->waiting.items;
    size_t count = tasks->waiting.count, applied = 0;
    if (!count)
        return;
    qsort(records, count, sizeof *records, compare_records);
    while (applied < count && records[applied].time < horizon)
        apply(tasks, &records[applied++]);
    memmove(records, records + applied, (count - applied) * sizeof *records);
    tasks->waiting.count -= applied;
}

const xp_task *const *xp_tasks_changes(xp_tasks *tasks, size_t *count) {
    *count = tasks->changed.count;
    for (size_t i = 0; i < *count; i++)
        tasks->changed.items[i]->changed = false;
    tasks->changed.count = 0;
    return (const xp_task *const *)tasks->changed.items;
}

bool xp_tasks_lost(const xp_tasks *tasks) {
    return tasks->lost;
}

uint64_t xp_tasks_exit_count(const xp_tasks *tasks) {
    return tasks->exit_count;
}

// The kernel takes a task's events away in the middle of an exec that gains rights. To them the
// task seems to exit before it has mapped its program.
static void count_if_dropped(xp_dropped_programs *dropped, const tracked_task *task) {
    if (task->last_mapping >= task->last_exec || task->shown.ended < task->last_exec)
        return;
    if (dropped->count++ == 0)
        memcpy(dropped->first_name, task->shown.comm, sizeof dropped->first_name);
}

xp_dropped_programs xp_tasks_dropped(const xp_tasks *tasks) {
    xp_dropped_programs dropped = tasks->dropped;
    for (size_t i = 0; i < tasks->all.count; i++)
        count_if_dropped(&dropped, tasks->all.items[i]);
    return dropped;
}

void xp_tasks_sweep(xp_tasks *tasks) {
    size_t kept = 0;
    for (size_t i = 0; i < tasks->all.count; i++) {
        tracked_task *task = tasks->all.items[i];
        bool has_id = find(tasks, task->id) == task;
        if (task->stale && !task->changed) {
            if (has_id)
                xp_map_remove(&tasks->by_id, (uint32_t)task->id);
            count_if_dropped(&tasks->dropped, task);
            free_task(task);
            continue;
        }
        bool awaits_reports = tasks->reporting_rings && task->shown.late && !task->shown.reported;
        task->stale = !has_id || (task->shown.ended && !awaits_reports);
        tasks->all.items[kept++] = task;
    }
    tasks->all.count = kept;
}
