// Finds the build-ids of this machine's files, its vDSO, its kernel and its modules.
#include "xperf/binary.h"

#include <sys/stat.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "symbols/build_id.h"
#include "symbols/elf_copy.h"
#include "symbols/elf_file.h"
#include "xperf/file.h"

bool xp_build_id_of_file(const char *path, xp_build_id *id) {
    return xp_elf_read_build_id(path, id) && id->size;
}

bool xp_build_id_of_inode(const char *path, uint64_t inode, xp_build_id *id) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino == inode && xp_build_id_of_file(path, id);
}

bool xp_build_id_of_vdso(xp_build_id *id) {
    xp_elf *elf = xp_elf_of_vdso();
    *id = elf ? elf->build_id : (xp_build_id){0};
    xp_elf_close(elf);
    return id->size;
}

static bool read_notes(const char *path, xp_build_id *id) {
    *id = (xp_build_id){0};
    size_t size = 0;
    XP_AUTOFREE char *bytes = xp_read_regular(path, &size);
    for (xp_cursor notes = xp_cursor_over(bytes, size, false); xp_cursor_left(&notes);) {
        uint64_t name_size = xp_cursor_u32(&notes), id_size = xp_cursor_u32(&notes);
        uint32_t type = xp_cursor_u32(&notes);
        const char *name = xp_cursor_take(&notes, (name_size + 3) & ~3ULL);
        const void *contents = xp_cursor_take(&notes, (id_size + 3) & ~3ULL);
        if (name && contents && type == NT_GNU_BUILD_ID && name_size == 4 &&
            memcmp(name, "GNU", 4) == 0) {
            *id = xp_build_id_from(contents, id_size);
            break;
        }
    }
    return id->size;
}

bool xp_build_id_of_kernel(xp_build_id *id) {
    return read_notes("/sys/kernel/notes", id);
}

bool xp_build_id_of_module(const char *name, xp_build_id *id) {
    XP_AUTOFREE char *path = xp_format("/sys/module/%s/notes/.note.gnu.build-id", name);
    return read_notes(path, id);
}
