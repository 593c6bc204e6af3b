#include "capture/mapped_files.h"

#include <sys/mman.h>

#include "perfdata/writer.h"
#include "symbols/build_id.h"
#include "symbols/held.h"
#include "xperf/binary.h"

void xp_set_mapped_build_id(xp_mapping_body *map, uint16_t *misc, const xp_build_id *id) {
    *misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    memset(&map->build_id, 0, sizeof map->build_id);
    map->build_id.size = id->size;
    memcpy(map->build_id.bytes, id->bytes, id->size);
}

bool xp_note_mapped_file(xp_writer *writer, xp_mapping_body *map, uint16_t *misc, bool is_new) {
    bool has_build_id = *misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
    xp_dso_identity file = {XP_DSO_FILE, map->path, .pid = map->pid};
    if (has_build_id)
        file.build_id = xp_build_id_from(map->build_id.bytes, map->build_id.size);
    else
        file.inode = map->inode;
    if (writer->held)
        xp_held_add(writer->held, &file, is_new);
    else if (file.inode)
        xp_build_id_of_inode(file.path, file.inode, &file.build_id);
    if (has_build_id || !(file.build_id.size || file.version))
        return false;
    if (file.build_id.size)
        xp_set_mapped_build_id(map, misc, &file.build_id);
    else
        map->generation = xp_generation_with(map->generation, file.version);
    return true;
}

xp_held_files *xp_writer_hold_files(xp_writer *writer) {
    if (!writer->held) {
        writer->held = xp_held_new();
        writer->release_held = xp_held_free;
    }
    return writer->held;
}

void xp_list_mapped_file(xp_writer *writer, const xp_mapping_body *map, uint16_t misc) {
    if (writer->pipe || !(misc & PERF_RECORD_MISC_MMAP_BUILD_ID) || !(map->protection & PROT_EXEC))
        return;
    xp_build_id id = xp_build_id_from(map->build_id.bytes, map->build_id.size);
    xp_writer_add_build_id(writer, map->path, &id, false);
}
