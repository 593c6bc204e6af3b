// One pass forwards finds the tasks that still run, and the mappings that repeat what was there.
// One pass backwards then carries each sample's needs to the records that met them.
#include "capture/flight_needs.h"

#include <string.h>
#include <sys/mman.h>

#include "base/map.h"
#include "capture/records.h"
#include "symbols/process.h"

static const uint32_t KERNEL_PID = UINT32_MAX;

// Addresses that are known to be mapped alike.
typedef struct stretch {
    uint64_t start, end, content;
} stretch;

// A thread, and if its id is a pid then also the process.
typedef struct task {
    bool has_exited;
    bool is_needed, needs_name, needs_mappings;
    uint64_t demands; // how many times its mappings have been asked for
    struct {
        stretch *items;
        size_t count, capacity;
    } stretches;
} task;

typedef struct needs {
    xp_map tasks;
    xp_map met; // by process and range: the demand that the next newer mapping of it has met
    xp_map other_bytes; // by type
} needs;

static task *task_of(needs *self, uint32_t id) {
    xp_map_entry *entry = xp_map_ensure(&self->tasks, id);
    if (!entry->pointer)
        entry->pointer = xp_alloc(1, sizeof(task));
    return entry->pointer;
}

static uint64_t content_of(const xp_mapping_body *map) {
    uint64_t hash = xp_hash_bytes(map->path, strlen(map->path));
    hash = xp_hash_mix(hash, map->protection & PROT_EXEC);
    if (xp_is_anonymous_memory(map->path))
        return hash;
    hash = xp_hash_mix(hash, xp_hash_bytes(&map->build_id, sizeof map->build_id));
    return xp_hash_mix(hash, map->offset - map->start);
}

static size_t first_reaching(const task *process, uint64_t address) {
    size_t low = 0, high = process->stretches.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (process->stretches.items[middle].end < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Returns whether it is news. The kernel announces a mapping again each time its protection
// changes.
static bool lay_stretch(task *process, stretch laid) {
    size_t first = first_reaching(process, laid.start), count = process->stretches.count;
    stretch *old = process->stretches.items;
    if (first < count && old[first].end == laid.start && old[first].content != laid.content)
        first++;
    if (first < count && old[first].content == laid.content && old[first].start <= laid.start &&
        laid.end <= old[first].end)
        return false;
    // It joins those that are alike. Others that it overlaps are forgotten whole.
    size_t after = first;
    for (stretch given = laid; after < count && old[after].start <= given.end; after++) {
        if (old[after].content == laid.content) {
            laid.start = old[after].start < laid.start ? old[after].start : laid.start;
            laid.end = old[after].end > laid.end ? old[after].end : laid.end;
        } else if (old[after].start == given.end) {
            break;
        }
    }
    if (after == first) {
        *XP_INSERT(process->stretches, first) = laid;
        return true;
    }
    old[first] = laid;
    memmove(old + first + 1, old + after, (count - after) * sizeof *old);
    process->stretches.count -= after - first - 1;
    return true;
}

static bool is_exec(const struct perf_event_header *record) {
    return record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
}

static uint32_t thread_in(const struct perf_event_header *record) {
    const uint32_t *words = (const uint32_t *)(record + 1);
    return record->type == PERF_RECORD_COMM ? words[1] : ((const xp_task_body *)words)->tid;
}

// Returns false for a record that adds nothing.
static bool look_forwards(needs *self, const xp_flight_event *event, uint64_t settled_at) {
    const struct perf_event_header *record = event->record;
    if (record->type == PERF_RECORD_MMAP2) {
        const xp_mapping_body *map = (const void *)(record + 1);
        stretch laid = {map->start, map->start + map->size, content_of(map)};
        return lay_stretch(task_of(self, map->pid), laid);
    }
    if (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_COMM &&
        record->type != PERF_RECORD_EXIT)
        return true;
    task *thread = task_of(self, thread_in(record));
    if (record->type == PERF_RECORD_FORK || is_exec(record))
        thread->stretches.count = 0;
    thread->has_exited = record->type == PERF_RECORD_EXIT && event->time <= settled_at;
    return true;
}

static void demand_name(task *thread) {
    thread->is_needed = thread->needs_name = true;
}

static void demand_mappings(task *process) {
    process->is_needed = process->needs_mappings = true;
    process->demands++;
}

static void demand_for_running_tasks(needs *self) {
    for (size_t i = 0; i < self->tasks.count; i++) {
        task *each = self->tasks.items[i].pointer;
        int32_t id = (int32_t)self->tasks.items[i].key;
        // A process may outlive its first thread.
        if (!each->has_exited || xp_process_is_running(id)) {
            demand_name(each);
            demand_mappings(each);
        }
    }
}

static bool meets_demand(needs *self, uint32_t pid, uint64_t start, uint64_t size) {
    const task *process = task_of(self, pid);
    if (!process->needs_mappings)
        return false;
    uint64_t range = xp_hash_bytes((uint64_t[]){pid, start, size}, 3 * sizeof(uint64_t));
    xp_map_entry *met = xp_map_ensure(&self->met, range);
    bool is_first = met->number != process->demands;
    met->number = process->demands;
    return is_first;
}

static bool is_name_needed(needs *self, const struct perf_event_header *record) {
    task *thread = task_of(self, thread_in(record));
    bool needed = thread->needs_name || (is_exec(record) && thread->needs_mappings);
    thread->needs_name = false;
    if (is_exec(record))
        thread->needs_mappings = false;
    return needed;
}

static bool is_fork_needed(needs *self, const xp_task_body *fork) {
    task *child = task_of(self, fork->tid);
    if (child->needs_name)
        demand_name(task_of(self, fork->parent_tid));
    if (child->needs_mappings && fork->pid != fork->parent_pid)
        demand_mappings(task_of(self, fork->parent_pid));
    // Anything earlier is about another task with this id.
    child->needs_name = child->needs_mappings = false;
    return child->is_needed;
}

static bool look_backwards(needs *self, const struct perf_event_header *record,
                           size_t other_bytes) {
    const xp_mapping_body *map = (const void *)(record + 1);
    switch (record->type) {
    case PERF_RECORD_MMAP2:
        return meets_demand(self, map->pid, map->start, map->size);
    case PERF_RECORD_KSYMBOL:
        return meets_demand(self, KERNEL_PID, *(const uint64_t *)(record + 1), 0);
    case PERF_RECORD_COMM:
        return is_name_needed(self, record);
    case PERF_RECORD_FORK:
        return is_fork_needed(self, (const void *)(record + 1));
    case PERF_RECORD_EXIT: // it is judged last
        return false;
    default:
        return (xp_map_ensure(&self->other_bytes, record->type)->number += record->size) <=
               other_bytes;
    }
}

void xp_mark_needed_records(xp_flight_event *events, size_t count, uint64_t settled_at,
                            size_t other_bytes) {
    needs self = {0};
    task *kernel = task_of(&self, KERNEL_PID);
    for (xp_flight_event *event = events; event < events + count; event++)
        event->is_needed = event->record && look_forwards(&self, event, settled_at);
    demand_for_running_tasks(&self);
    for (size_t i = count; i-- > 0;) {
        xp_flight_event *event = &events[i];
        if (!event->record) {
            demand_name(task_of(&self, event->tid));
            demand_mappings(task_of(&self, event->pid));
            demand_mappings(kernel);
        } else if (event->is_needed) {
            event->is_needed = look_backwards(&self, event->record, other_bytes);
        }
    }
    for (xp_flight_event *event = events; event < events + count; event++)
        if (event->record && event->record->type == PERF_RECORD_EXIT)
            event->is_needed = task_of(&self, thread_in(event->record))->is_needed;

    for (size_t i = 0; i < self.tasks.count; i++) {
        task *each = self.tasks.items[i].pointer;
        free(each->stretches.items);
        free(each);
    }
    xp_map_deinit(&self.tasks);
    xp_map_deinit(&self.met);
    xp_map_deinit(&self.other_bytes);
}
