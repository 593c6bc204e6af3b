#include "capture/screen.h"

#include <string.h>

#include "capture/records.h"

// An entry's top bit says that it has been used since the last sweep.
static const uint64_t FRESH = (uint64_t)1 << 63, RUNNING = UINT64_MAX;

// How a record other than a sample ends.
typedef struct record_end {
    uint32_t pid, tid;
    uint64_t time, cpu, id;
} record_end;

void xp_screen_deinit(xp_screen *screen) {
    xp_map_deinit(&screen->first_ids);
    xp_map_deinit(&screen->followed_only);
    xp_map_deinit(&screen->streams);
    xp_map_deinit(&screen->tasks);
}

void xp_screen_add_counter(xp_screen *screen, const xp_recorded_counter *counter, bool collapses) {
    if (counter->followed_only)
        xp_map_ensure(&screen->followed_only, counter->id);
    else if (collapses)
        xp_map_ensure(&screen->first_ids, counter->id)->number = counter->first_id;
}

void xp_screen_follow(xp_screen *screen, uint32_t tid) {
    xp_map_ensure(&screen->tasks, tid)->number = RUNNING;
}

bool xp_screen_is_running(const xp_map_entry *task) {
    return task->number == RUNNING;
}

static void note_start(xp_screen *screen, uint32_t tid, uint64_t time) {
    // The exit may have come first, from another CPU's ring.
    xp_map_entry *entry = xp_map_ensure(&screen->tasks, tid);
    if ((entry->number & ~FRESH) < time)
        entry->number = RUNNING;
}

static const record_end *end_of(const struct perf_event_header *header) {
    return (const record_end *)((const char *)header + header->size) - 1;
}

void xp_screen_track(xp_screen *screen, const char *records, size_t size) {
    for (size_t at = 0; at < size;) {
        const struct perf_event_header *header = (const void *)(records + at);
        const xp_task_body *task = (const void *)(header + 1);
        at += header->size;
        if (header->type == PERF_RECORD_EXIT) {
            xp_map_ensure(&screen->tasks, task->tid)->number = task->time | FRESH;
        } else if (header->type == PERF_RECORD_FORK) {
            note_start(screen, task->tid, task->time);
        } else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
            // A thread that execs takes the id of its process.
            const record_end *end = end_of(header);
            note_start(screen, end->tid, end->time);
            screen->since = end->time < screen->since ? end->time : screen->since;
        }
    }
}

static bool is_followed(const xp_screen *screen, const xp_sample_start *sample) {
    const xp_map_entry *task = xp_map_find(&screen->tasks, sample->tid);
    return task && sample->time >= screen->since && sample->time <= (task->number & ~FRESH);
}

// The first of a thread's counters to speak is the one that is heard.
static bool is_chosen_stream(xp_screen *screen, uint32_t tid, uint64_t *id) {
    const xp_map_entry *first = xp_map_find(&screen->first_ids, *id);
    if (!first)
        return true;
    xp_map_entry *stream = xp_map_ensure(&screen->streams, first->number << 22 ^ tid);
    if (stream->number && (stream->number & ~FRESH) != *id)
        return false;
    stream->number = *id | FRESH;
    *id = first->number;
    return true;
}

static bool passes(xp_screen *screen, struct perf_event_header *header) {
    uint64_t *words = (uint64_t *)header, *last = words + header->size / 8 - 1;
    if (header->type == PERF_RECORD_SAMPLE) {
        const xp_sample_start *sample = (const void *)&words[2];
        return xp_map_find(&screen->followed_only, words[1])
                   ? is_followed(screen, sample)
                   : is_chosen_stream(screen, sample->tid, &words[1]);
    }
    if (!screen->first_ids.count)
        return true;
    if (header->type != PERF_RECORD_LOST)
        return is_chosen_stream(screen, end_of(header)->tid, last);
    const xp_map_entry *first = xp_map_find(&screen->first_ids, *last);
    words[1] = *last = first ? first->number : *last;
    return true;
}

size_t xp_screen_apply(xp_screen *screen, char *records, size_t size) {
    if (!screen->first_ids.count && !screen->followed_only.count)
        return size;
    size_t kept = 0;
    for (size_t at = 0, length; at < size; at += length) {
        struct perf_event_header *header = (void *)(records + at);
        length = header->size;
        if (!passes(screen, header))
            continue;
        if (kept != at)
            memmove(records + kept, header, length);
        kept += length;
    }
    return kept;
}

static void sweep(xp_map *map) {
    for (size_t i = map->count; i-- > 0;) {
        xp_map_entry *entry = &map->items[i];
        if (!(entry->number & FRESH))
            xp_map_remove(map, entry->key);
        else if (entry->number != RUNNING)
            entry->number &= ~FRESH;
    }
}

void xp_screen_sweep(xp_screen *screen) {
    sweep(&screen->streams);
    sweep(&screen->tasks);
}
