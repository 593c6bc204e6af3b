// libdw inflates every debug section, one after another, with zlib. That is most of a report's time
// where a distribution's debug files are installed.
#include "symbols/unpack.h"

#include <libdeflate.h>
#include <stdatomic.h>
#include <string.h>
#include <zstd.h>

#include "base/memory.h"
#include "base/parallel.h"

enum { COMPRESSED_BY_ZSTD = 2, BEST_RATIO = 1032, ALIGNMENT = 8 };

// The usually largest come first, so that they start first.
static const char *const wanted[] = {
    ".debug_info",     ".debug_line",   ".debug_str",        ".debug_abbrev",
    ".debug_rnglists", ".debug_ranges", ".debug_line_str",   ".debug_str_offsets",
    ".debug_addr",     ".debug_frame",  ".gnu_debugaltlink", ".shstrtab",
};

typedef struct section {
    Elf64_Shdr header; // as it is in the image
    const char *bytes;
    size_t size;
    uint32_t compression;
} section;

typedef struct unpacking {
    section items[XP_LENGTH(wanted)];
    size_t count, size;
    char *image;
    bool has_compressed, has_zstd;
    atomic_bool failed;
} unpacking;

static bool add_section(unpacking *work, const xp_elf *elf, const char *name) {
    section *to = &work->items[work->count];
    Elf_Scn *found = xp_elf_section(elf, name, &to->header);
    if (!found)
        return true;
    Elf_Data *data = elf_rawdata(found, NULL);
    if (!data || !data->d_buf)
        return false;
    to->bytes = data->d_buf;
    to->size = to->header.sh_size = data->d_size;
    if (to->header.sh_flags & SHF_COMPRESSED) {
        Elf64_Chdr packed;
        if (to->size < sizeof packed)
            return false;
        memcpy(&packed, to->bytes, sizeof packed);
        if (packed.ch_size / BEST_RATIO > to->size || !packed.ch_type)
            return false;
        to->compression = packed.ch_type;
        work->has_compressed = true;
        work->has_zstd |= packed.ch_type == COMPRESSED_BY_ZSTD;
        to->bytes += sizeof packed;
        to->size -= sizeof packed;
        to->header.sh_size = packed.ch_size;
    }
    to->header.sh_flags = 0;
    to->header.sh_offset = work->size;
    work->size += (to->header.sh_size + ALIGNMENT - 1) & -ALIGNMENT;
    work->count++;
    return true;
}

static bool inflate_into(char *out, const section *from) {
    size_t size = from->header.sh_size;
    if (from->compression == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(out, size, from->bytes, from->size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool whole = inflater && libdeflate_zlib_decompress(inflater, from->bytes, from->size, out,
                                                        size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return whole;
}

static void fill_section(void *context, size_t index, unsigned worker) {
    (void)worker;
    unpacking *work = context;
    const section *from = &work->items[index];
    char *out = work->image + from->header.sh_offset;
    if (!from->compression)
        memcpy(out, from->bytes, from->size);
    else if (!inflate_into(out, from))
        work->failed = true;
    // Section 0 is empty.
    memcpy(work->image + sizeof(Elf64_Ehdr) + (index + 1) * sizeof(Elf64_Shdr), &from->header,
           sizeof from->header);
}

xp_elf *xp_elf_unpack_dwarf(const xp_elf *elf, bool *has_zstd) {
    Elf64_Ehdr header = elf->header;
    int native = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != native)
        return NULL;
    unpacking work = {.size = sizeof header + (XP_LENGTH(wanted) + 1) * sizeof(Elf64_Shdr)};
    for (size_t i = 0; i < XP_LENGTH(wanted); i++)
        if (!add_section(&work, elf, wanted[i]))
            return NULL;
    *has_zstd = work.has_zstd;
    // Not xp_alloc: a damaged size must not end the program.
    work.image = work.has_compressed ? calloc(1, work.size) : NULL;
    if (!work.image)
        return NULL;
    header.e_phoff = header.e_phnum = 0;
    header.e_shoff = sizeof header;
    header.e_shstrndx = work.count;
    header.e_shnum = work.count + 1;
    memcpy(xp_on_huge_pages(work.image, work.size), &header, sizeof header);
    xp_parallel_for(work.count, xp_worker_count(), fill_section, &work);
    if (!work.failed)
        return xp_elf_of_memory(work.image, work.size);
    free(work.image);
    return NULL;
}
