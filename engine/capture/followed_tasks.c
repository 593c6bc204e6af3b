#include "capture/followed_tasks.h"

#include <stdio.h>
#include <string.h>

#include "capture/records.h"
#include "perfdata/format.h"

// The top bit of the time at which a thread ended says that no sweep has seen it yet.
static const uint64_t FRESH = (uint64_t)1 << 63, RUNNING = UINT64_MAX;

// The latest of each kind of record about a process.
typedef struct exec_history {
    uint64_t exec_time, mapping_time, exit_time;
    bool was_swept;
    char name[16];
} exec_history;

void xp_followed_tasks_deinit(xp_followed_tasks *tasks) {
    for (size_t i = 0; i < tasks->execs.count; i++)
        free(tasks->execs.items[i].pointer);
    xp_map_deinit(&tasks->execs);
    xp_map_deinit(&tasks->threads);
}

void xp_follow_thread(xp_followed_tasks *tasks, uint32_t tid) {
    xp_map_ensure(&tasks->threads, tid)->number = RUNNING;
}

static void note_start(xp_followed_tasks *tasks, uint32_t tid, uint64_t time) {
    // The exit may have come first, from another CPU's ring.
    xp_map_entry *entry = xp_map_ensure(&tasks->threads, tid);
    if ((entry->number & ~FRESH) < time)
        entry->number = RUNNING;
}

static uint64_t time_of(const xp_followed_tasks *tasks, const struct perf_event_header *record) {
    uint64_t from_time = tasks->sample_type & XP_SAMPLE_ID_FIELDS & ~PERF_SAMPLE_TID;
    const uint64_t *end = (const void *)((const char *)record + record->size);
    return end[-__builtin_popcountll(from_time)];
}

static exec_history *history_of(xp_followed_tasks *tasks, uint32_t pid) {
    xp_map_entry *entry = xp_map_ensure(&tasks->execs, pid);
    if (!entry->pointer)
        entry->pointer = xp_alloc(1, sizeof(exec_history));
    return entry->pointer;
}

static void advance(uint64_t *latest, uint64_t time) {
    *latest = time > *latest ? time : *latest;
}

static void note_exec(xp_followed_tasks *tasks, const struct perf_event_header *record) {
    const uint32_t *ids = (const void *)(record + 1);
    uint64_t time = time_of(tasks, record);
    note_start(tasks, ids[0], time); // a thread that calls exec takes the id of its process
    exec_history *history = history_of(tasks, ids[0]);
    if (time > history->exec_time)
        snprintf(history->name, sizeof history->name, "%s", (const char *)(ids + 2));
    advance(&history->exec_time, time);
}

void xp_followed_tasks_apply(xp_followed_tasks *tasks, const struct perf_event_header *record) {
    if (!tasks->sample_type)
        return;
    const xp_task_body *task = (const void *)(record + 1);
    if (record->type == PERF_RECORD_EXIT) {
        xp_map_ensure(&tasks->threads, task->tid)->number = task->time | FRESH;
        tasks->exit_count++;
        if (task->pid == task->tid)
            advance(&history_of(tasks, task->pid)->exit_time, task->time);
    } else if (record->type == PERF_RECORD_FORK && tasks->follows_forks) {
        note_start(tasks, task->tid, task->time);
    } else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        note_exec(tasks, record);
    } else if (record->type == PERF_RECORD_MMAP2) {
        const xp_mapping_body *map = (const void *)(record + 1);
        advance(&history_of(tasks, map->pid)->mapping_time, time_of(tasks, record));
    }
}

bool xp_is_followed(const xp_followed_tasks *tasks, uint32_t tid, uint64_t time) {
    const xp_map_entry *thread = xp_map_find(&tasks->threads, tid);
    return thread && time <= (thread->number & ~FRESH);
}

int *xp_running_threads(const xp_followed_tasks *tasks, size_t *count) {
    int *tids = xp_alloc(tasks->threads.count + 1, sizeof *tids);
    *count = 0;
    for (size_t i = 0; i < tasks->threads.count; i++)
        if (tasks->threads.items[i].number == RUNNING)
            tids[(*count)++] = (int)tasks->threads.items[i].key;
    return tids;
}

// The kernel takes a task's events away in the middle of an exec that gains rights. To them the
// task seems to exit before it has mapped its program.
static void count_if_dropped(xp_dropped_programs *dropped, const exec_history *history) {
    if (history->mapping_time >= history->exec_time)
        return;
    if (dropped->count++ == 0)
        memcpy(dropped->first_name, history->name, sizeof dropped->first_name);
}

void xp_followed_tasks_sweep(xp_followed_tasks *tasks, bool all) {
    for (size_t i = tasks->threads.count; i-- > 0;) {
        xp_map_entry *thread = &tasks->threads.items[i];
        if (!(thread->number & FRESH))
            xp_map_remove(&tasks->threads, thread->key);
        else if (thread->number != RUNNING)
            thread->number &= ~FRESH;
    }
    for (size_t i = tasks->execs.count; i-- > 0;) {
        xp_map_entry entry = tasks->execs.items[i];
        exec_history *history = entry.pointer;
        bool has_ended = history->exit_time && history->exit_time >= history->exec_time;
        if (has_ended && (history->was_swept || all)) {
            count_if_dropped(&tasks->dropped, history);
            free(history);
            xp_map_remove(&tasks->execs, entry.key);
        } else {
            history->was_swept = has_ended;
        }
    }
}
