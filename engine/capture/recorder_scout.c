// Looks ahead in the rings for the files that tasks map. Those of a container, or of a program that
// is deleted once it has run, are within reach only for as long as some process that sees them
// lives.
#include <sys/mman.h>

#include "base/memory.h"
#include "capture/mapped_files.h"
#include "capture/recorder.h"
#include "perfdata/writer.h"
#include "symbols/held.h"

static uint64_t hash_record(const struct perf_event_header *header) {
    return xp_hash_bytes(header, header->size);
}

// The ring cannot be written to, so what is learnt of a file waits until the record is copied.
static void note_mapping(xp_recorder *recorder, struct perf_event_header *header) {
    uint64_t hash = hash_record(header);
    if (!xp_note_mapped_file(recorder->writer, (void *)(header + 1), &header->misc, true))
        return;
    xp_map_ensure(&recorder->completed_at, hash)->number = recorder->completed.size;
    xp_put(&recorder->completed, header, header->size);
}

void xp_recorder_complete_mappings(xp_recorder *recorder, char *records, size_t size) {
    for (size_t at = 0; recorder->completed_at.count && at < size;) {
        struct perf_event_header *header = (void *)(records + at);
        at += header->size;
        if (header->type != PERF_RECORD_MMAP2)
            continue;
        uint64_t hash = hash_record(header);
        const xp_map_entry *found = xp_map_find(&recorder->completed_at, hash);
        if (found) {
            memcpy(header, recorder->completed.bytes + found->number, header->size);
            xp_map_remove(&recorder->completed_at, hash);
        }
    }
    if (!recorder->completed_at.count)
        recorder->completed.size = 0;
}

// Returns whether the record is of a process that is starting, or may be.
static bool note_record(xp_recorder *recorder, const struct perf_event_header *header,
                        xp_output *mappings) {
    if (header->type == PERF_RECORD_SAMPLE)
        return false;
    xp_tasks_gather(recorder->tasks, header);
    const xp_writer *writer = recorder->writer;
    const xp_task_body *task = (const void *)(header + 1);
    const xp_mapping_body *map = (const void *)(header + 1);
    if (header->type == PERF_RECORD_FORK && task->pid != task->parent_pid) {
        xp_held_note_fork(writer->held, (int32_t)task->pid, (int32_t)task->parent_pid);
        return true;
    }
    if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC)
        xp_held_note_exec(writer->held, (int32_t)task->pid);
    // A flight recorder needs the files of a process for as long as it has the process's samples.
    if (header->type == PERF_RECORD_EXIT && task->pid == task->tid && !recorder->flight_log)
        xp_held_note_exit(writer->held, (int32_t)task->pid);
    if (header->type != PERF_RECORD_MMAP2 || !(map->protection & PROT_EXEC))
        return false;
    if (recorder->unwinding)
        xp_runtime_set_expect(xp_unwinding_runtimes(recorder->unwinding), header);
    if (writer->held || !writer->pipe)
        xp_put(mappings, header, header->size);
    return map->path[1] != '/'; // a JIT's is "//anon"
}

bool xp_recorder_scout(xp_recorder *recorder) {
    // They wait for the forks in the other rings.
    XP_CLEANUP(xp_output_deinit) xp_output mappings = {.fd = -1};
    bool starting = false;
    for (size_t i = 0; i < recorder->rings.count; i++) {
        xp_recorder_ring *ring = &recorder->rings.items[i];
        const struct perf_event_header *header;
        while (!ring->overwrite && (header = xp_ring_peek(&ring->ring)))
            starting |= note_record(recorder, header, &mappings);
    }
    xp_tasks_update(recorder->tasks, UINT64_MAX);
    for (size_t at = 0; at < mappings.size;) {
        struct perf_event_header *header = (void *)(mappings.bytes + at);
        at += header->size;
        note_mapping(recorder, header);
    }
    if (recorder->unwinding)
        xp_runtime_set_update(xp_unwinding_runtimes(recorder->unwinding));
    return starting;
}
