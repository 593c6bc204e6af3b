#include "capture/moved_text.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "symbols/elf_file.h"
#include "symbols/process.h"

static xp_elf *open_mapped(const xp_mapping_body *map, int tid) {
    XP_AUTOFREE char *inside = xp_path_inside(tid, map->path);
    xp_elf *elf = xp_elf_open(inside);
    XP_AUTOFREE char *deleted = elf ? NULL : xp_deleted_file(tid, map->path);
    return deleted ? xp_elf_open(deleted) : elf;
}

static bool next_segment(const xp_elf *elf, int *index, GElf_Phdr *segment) {
    while (gelf_getphdr(elf->handle, (*index)++, segment))
        if (segment->p_type == PT_LOAD)
            return true;
    return false;
}

// `shift` is how far the loader moved the file from its link addresses.
static bool take_text(xp_mapping_body *map, const xp_elf *elf, uint64_t shift) {
    uint64_t page = getpagesize(), end = map->start + map->size;
    GElf_Phdr segment;
    for (int index = 0; next_segment(elf, &index, &segment);) {
        uint64_t first = (segment.p_vaddr + shift) / page * page;
        uint64_t after = (segment.p_vaddr + shift + segment.p_filesz + page - 1) / page * page;
        if (!(segment.p_flags & PF_X) || end <= first || map->start >= after)
            continue;
        map->start = map->start > first ? map->start : first;
        map->size = (end < after ? end : after) - map->start;
        map->offset = segment.p_offset + (map->start - shift - segment.p_vaddr);
        return true;
    }
    return false;
}

bool xp_restore_moved_text(xp_mapping_body *map, const xp_mapping_body *neighbour, int tid) {
    bool is_beside = neighbour->start - (map->start + map->size) < XP_HUGE_PAGE ||
                     map->start - (neighbour->start + neighbour->size) < XP_HUGE_PAGE;
    if (!is_beside || !neighbour->inode || xp_is_anonymous_memory(neighbour->path))
        return false;
    xp_elf *elf = open_mapped(neighbour, tid);
    uint64_t page = getpagesize();
    bool found = false;
    GElf_Phdr segment;
    for (int index = 0; elf && next_segment(elf, &index, &segment);) {
        bool is_its_start = neighbour->offset == segment.p_offset / page * page;
        bool is_its_rest = segment.p_flags & PF_X && neighbour->protection & PROT_EXEC &&
                           neighbour->offset - segment.p_offset < segment.p_filesz;
        bool is_alike = !(segment.p_flags & PF_X) == !(neighbour->protection & PROT_EXEC);
        if (!is_alike || !(is_its_start || is_its_rest))
            continue;
        uint64_t linked_at = segment.p_vaddr + (neighbour->offset - segment.p_offset);
        found = take_text(map, elf, neighbour->start - linked_at);
        break;
    }
    xp_elf_close(elf);
    if (found) {
        map->build_id = neighbour->build_id; // or the device and inode, which share its place
        memcpy(map->path, neighbour->path, sizeof map->path);
    }
    return found;
}
