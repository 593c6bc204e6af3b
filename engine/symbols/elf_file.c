#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <link.h>
#include <lzma.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/memory.h"
#include "symbols/build_id.h"
#include "xperf/file.h"

// Symbol tables shrink about five times.
enum { LARGEST_DEBUGDATA = 1 << 30, LARGEST_RATIO = 256 };

bool xp_same_contents(const struct stat *before, const struct stat *after) {
    return before->st_dev == after->st_dev && before->st_ino == after->st_ino &&
           before->st_size == after->st_size && before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

static xp_elf *adopt(Elf *handle, void *image) {
    xp_elf *elf = xp_alloc(1, sizeof *elf);
    elf->handle = handle;
    elf->image = image;
    if (!handle || !gelf_getehdr(handle, &elf->header)) {
        xp_elf_close(elf);
        errno = ENOEXEC;
        return NULL;
    }
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(handle, &id);
    if (size > 0)
        elf->build_id = xp_build_id_from(id, size);
    return elf;
}

xp_elf *xp_elf_open(const char *path) {
    int fd = xp_open_regular(path);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    xp_elf *elf = adopt(elf_begin(fd, ELF_C_READ_MMAP, NULL), NULL);
    if (elf) {
        elf->path = xp_strdup(path);
        fstat(fd, &elf->status);
        // Under `ulimit -v` a large binary would otherwise pass for a stripped one.
        if (elf_cntl(elf->handle, ELF_C_FDREAD) < 0 && errno == ENOMEM)
            xp_out_of_memory();
    }
    close(fd);
    return elf;
}

xp_elf *xp_elf_of_memory(void *image, size_t size) {
    elf_version(EV_CURRENT);
    return adopt(elf_memory(image, size), image);
}

xp_elf *xp_elf_of_vdso(void) {
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + header->e_shnum * header->e_shentsize;
    return xp_elf_of_memory(memcpy(xp_alloc(1, size), header, size), size);
}

xp_elf *xp_elf_of_debugdata(const xp_elf *elf) {
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(xp_elf_section(elf, ".gnu_debugdata", &header), NULL);
    if (!data)
        return NULL;
    for (size_t ratio = 16; ratio <= LARGEST_RATIO; ratio *= 4) {
        size_t room = data->d_size * ratio;
        if (room > LARGEST_DEBUGDATA)
            break;
        uint8_t *image = xp_resize(NULL, room, 1);
        uint64_t memory_limit = LARGEST_DEBUGDATA;
        size_t read = 0, size = 0;
        lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, data->d_buf, &read,
                                                    data->d_size, image, &size, room);
        if (result == LZMA_OK)
            return xp_elf_of_memory(image, size);
        free(image);
        if (result != LZMA_BUF_ERROR)
            break;
    }
    return NULL;
}

void xp_elf_close(xp_elf *elf) {
    if (!elf)
        return;
    elf_end(elf->handle);
    free(elf->image);
    free(elf->path);
    free(elf);
}

const char *xp_elf_section_name(const xp_elf *elf, const GElf_Shdr *header) {
    size_t names;
    const char *name = elf_getshdrstrndx(elf->handle, &names) == 0
                           ? elf_strptr(elf->handle, names, header->sh_name)
                           : NULL;
    return name ? name : "";
}

Elf_Scn *xp_elf_section(const xp_elf *elf, const char *name, GElf_Shdr *header) {
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf->handle, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            strcmp(xp_elf_section_name(elf, header), name) == 0)
            return section;
    return NULL;
}

Elf_Scn *xp_elf_section_of_type(const xp_elf *elf, uint32_t type, GElf_Shdr *header) {
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf->handle, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

bool xp_elf_has_dwarf(const xp_elf *elf) {
    GElf_Shdr header;
    return xp_elf_section(elf, ".debug_info", &header) ||
           xp_elf_section(elf, ".zdebug_info", &header);
}

// A debug file keeps the addresses of the segments but not their offsets. Linkers put each at the
// first free offset that agrees with its address modulo the alignment.
static uint64_t packed_offset(const xp_segments *before, const GElf_Phdr *segment) {
    uint64_t free_from = 0;
    for (size_t i = 0; i < before->count; i++)
        free_from = before->items[i].offset + before->items[i].size;
    return free_from + (segment->p_align ? (segment->p_vaddr - free_from) % segment->p_align : 0);
}

void xp_segments_read(xp_segments *segments, const xp_elf *elf) {
    size_t count = 0;
    elf_getphdrnum(elf->handle, &count);
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(elf->handle, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        bool hollow = (segment.p_flags & PF_X) && !segment.p_filesz;
        uint64_t offset = hollow ? packed_offset(segments, &segment) : segment.p_offset;
        *XP_APPEND(*segments) = (xp_segment){offset, segment.p_vaddr, segment.p_memsz};
    }
}

uint64_t xp_segments_address(const xp_segments *segments, uint64_t offset) {
    // Backwards, because the zero-filled tail of a segment overlaps the next one's offsets.
    for (size_t i = segments->count; i--;)
        if (offset - segments->items[i].offset < segments->items[i].size)
            return offset - segments->items[i].offset + segments->items[i].address;
    return offset;
}

uint64_t xp_segments_offset(const xp_segments *segments, uint64_t address) {
    for (size_t i = 0; i < segments->count; i++)
        if (address - segments->items[i].address < segments->items[i].size)
            return address - segments->items[i].address + segments->items[i].offset;
    return address;
}
