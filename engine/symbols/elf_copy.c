#include "symbols/elf_copy.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/memory.h"
#include "symbols/build_id.h"
#include "symbols/elf_file.h"
#include "xperf/file.h"

typedef struct elf_reader {
    int fd;
    xp_elf elf; // only its handle is set, and that is NULL unless the file is ELF
} elf_reader;

static elf_reader begin_reading(const char *path) {
    elf_reader reader = {.fd = xp_open_regular(path)};
    elf_version(EV_CURRENT);
    Elf *handle = reader.fd >= 0 ? elf_begin(reader.fd, ELF_C_READ, NULL) : NULL;
    if (elf_kind(handle) == ELF_K_ELF)
        reader.elf.handle = handle;
    else
        elf_end(handle);
    return reader;
}

static void end_reading(const elf_reader *reader) {
    elf_end(reader->elf.handle);
    if (reader->fd >= 0)
        close(reader->fd);
}

bool xp_elf_read_build_id(const char *path, xp_build_id *id) {
    XP_CLEANUP(end_reading) elf_reader reader = begin_reading(path);
    const void *bytes;
    ssize_t size = reader.elf.handle ? dwelf_elf_gnu_build_id(reader.elf.handle, &bytes) : 0;
    *id = size > 0 ? xp_build_id_from(bytes, size) : (xp_build_id){0};
    return reader.elf.handle;
}

typedef struct file_range {
    uint64_t start, end;
} file_range;

typedef struct file_ranges {
    file_range *items;
    size_t count, capacity;
} file_ranges;

// Go keeps its tables for tracebacks among its data.
static bool is_needless(const xp_elf *elf, const GElf_Shdr *section, bool is_go) {
    static const char *const names[] = {".data",    ".rodata",    ".ldata",
                                        ".lrodata", ".debug_loc", ".debug_loclists"};
    const char *name = xp_elf_section_name(elf, section);
    for (size_t i = 0; i < XP_LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0)
            return section->sh_type == SHT_PROGBITS && !(is_go && section->sh_flags & SHF_ALLOC);
    return false;
}

// Returns their total size.
static uint64_t find_needed_ranges(const xp_elf *elf, uint64_t file_size, file_ranges *needed) {
    GElf_Shdr header;
    bool is_go = xp_elf_section(elf, ".go.buildinfo", &header);
    uint64_t start = 0, total = file_size;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
        if (!gelf_getshdr(section, &header) || !is_needless(elf, &header, is_go) ||
            header.sh_offset < start || header.sh_offset > file_size ||
            header.sh_size > file_size - header.sh_offset)
            continue;
        *XP_APPEND(*needed) = (file_range){start, header.sh_offset};
        start = header.sh_offset + header.sh_size;
        total -= header.sh_size;
    }
    *XP_APPEND(*needed) = (file_range){start, file_size};
    return total;
}

static bool copy_range(int from, int to, file_range range) {
    off_t at = (off_t)range.start;
    lseek(to, at, SEEK_SET);
    while ((uint64_t)at < range.end)
        if (sendfile(to, from, &at, range.end - at) <= 0)
            return false;
    return true;
}

int xp_elf_copy(const char *path, const struct stat *status, uint64_t most, uint64_t *size) {
    XP_CLEANUP(end_reading) elf_reader reader = begin_reading(path);
    if (!reader.elf.handle)
        return -1;
    file_ranges needed = {0};
    *size = find_needed_ranges(&reader.elf, status->st_size, &needed);
    int copy = *size <= most ? memfd_create("binary", MFD_CLOEXEC) : -1;
    bool whole = copy >= 0 && ftruncate(copy, status->st_size) == 0;
    for (size_t i = 0; whole && i < needed.count; i++)
        whole = copy_range(reader.fd, copy, needed.items[i]);
    free(needed.items);
    struct stat after;
    if (whole && fstat(reader.fd, &after) == 0 && xp_same_contents(status, &after))
        return copy;
    if (copy >= 0)
        close(copy);
    return -1;
}
