#pragma once
// An open ELF image. It is mapped, so it holds no descriptor and outlives its path. It does
// change with its file, so nothing that is to last may point into it.

#include <gelf.h>
#include <sys/stat.h>

#include "xperf/symbols.h"

typedef struct xp_elf {
    Elf *handle;
    GElf_Ehdr header;
    xp_build_id build_id;
    char *path;         // NULL for an image in memory
    struct stat status; // of the file
    bool is_copy;       // it was copied from that file, and cannot change
    void *image;        // owned memory behind `handle`, if any
} xp_elf;

typedef struct xp_segment {
    uint64_t offset, address, size;
} xp_segment;

// How file offsets and link addresses correspond.
typedef struct xp_segments {
    xp_segment *items;
    size_t count, capacity;
} xp_segments;

// Whether two looks found the same file, and nothing was written to it between them.
bool xp_same_contents(const struct stat *before, const struct stat *after);

// Each returns NULL, with errno set, unless it finds ELF.
xp_elf *xp_elf_open(const char *path);
// Takes the memory over.
xp_elf *xp_elf_of_memory(void *image, size_t size);
xp_elf *xp_elf_of_vdso(void);
// The symbol table that .gnu_debugdata holds.
xp_elf *xp_elf_of_debugdata(const xp_elf *elf);
void xp_elf_close(xp_elf *elf);

// NULL for a section that is absent or has no contents. `elf` may be NULL.
Elf_Scn *xp_elf_section(const xp_elf *elf, const char *name, GElf_Shdr *header);
Elf_Scn *xp_elf_section_of_type(const xp_elf *elf, uint32_t type, GElf_Shdr *header);
const char *xp_elf_section_name(const xp_elf *elf, const GElf_Shdr *header);
bool xp_elf_has_dwarf(const xp_elf *elf);

void xp_segments_read(xp_segments *segments, const xp_elf *elf);
// Both leave a value outside every segment as it is.
uint64_t xp_segments_address(const xp_segments *segments, uint64_t offset);
uint64_t xp_segments_offset(const xp_segments *segments, uint64_t address);
