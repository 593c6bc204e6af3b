// Looks ahead in the rings for the files that tasks map. Those of a container, or of a program that
// is deleted once it has run, are within reach only for as long as some process that sees them
// lives.
#include <sys/mman.h>

#include "base/memory.h"
#include "capture/recorder.h"
#include "capture/records.h"
#include "perfdata/writer.h"
#include "symbols/build_id.h"
#include "symbols/held.h"

static void note_mapping(xp_writer *writer, const struct perf_event_header *header) {
    const xp_mapping_body *map = (const void *)(header + 1);
    xp_build_id id = {0};
    if (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        id = xp_build_id_from(map->build_id.bytes, map->build_id.size);
    else if (map->inode)
        xp_build_id_of_inode(map->path, map->inode, &id);
    xp_writer_add_build_id(writer, map->path, &id, false);
    xp_held_add(writer->held, map->pid, map->path, &id);
}

// Returns whether the record is of a process that is starting, or may be.
static bool note_record(xp_writer *writer, const struct perf_event_header *header,
                        xp_output *mappings) {
    const xp_task_body *task = (const void *)(header + 1);
    const xp_mapping_body *map = (const void *)(header + 1);
    if (header->type == PERF_RECORD_FORK && task->pid != task->parent_pid) {
        xp_held_note_fork(writer->held, (int32_t)task->pid, (int32_t)task->parent_pid);
        return true;
    }
    if (header->type != PERF_RECORD_MMAP2 || !(map->protection & PROT_EXEC))
        return false;
    if (writer->held || !writer->pipe)
        xp_put(mappings, header, header->size);
    return map->path[1] != '/'; // a JIT's is "//anon"
}

bool xp_recorder_scout(xp_recorder *recorder) {
    // They wait for the forks in the other rings.
    XP_CLEANUP(xp_output_deinit) xp_output mappings = {.fd = -1};
    bool starting = false;
    const struct perf_event_header *header;
    for (size_t i = 0; i < recorder->rings.count; i++) {
        xp_recorder_ring *ring = &recorder->rings.items[i];
        while (!ring->overwrite && (header = xp_ring_peek(&ring->ring)))
            starting |= note_record(recorder->writer, header, &mappings);
    }
    for (size_t at = 0; at < mappings.size; at += header->size) {
        header = (const void *)(mappings.bytes + at);
        note_mapping(recorder->writer, header);
    }
    return starting;
}
