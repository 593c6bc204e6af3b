#include "symbols/elf_symbols.h"

#include <string.h>

#include "base/memory.h"

typedef struct section_place {
    uint64_t shift; // an address in the section plus `shift` is its offset
    bool loaded, takes_labels;
} section_place;

// The kernel lays a module's lasting code out first, in section order.
static void place_module_section(section_place *place, const GElf_Shdr *header, const char *name,
                                 uint64_t *used) {
    place->loaded = (header->sh_flags & SHF_EXECINSTR) && strncmp(name, ".init", 5) != 0;
    if (!place->loaded)
        return;
    uint64_t alignment = header->sh_addralign ? header->sh_addralign : 1;
    place->shift = (*used + alignment - 1) / alignment * alignment;
    *used = place->shift + header->sh_size;
}

static section_place *place_sections(const xp_elf *elf, const xp_segments *segments,
                                     size_t *count) {
    if (elf_getshdrnum(elf->handle, count) != 0)
        *count = 0;
    section_place *places = xp_alloc(*count + 1, sizeof *places);
    uint64_t module_size = 0;
    for (size_t i = 1; i < *count; i++) {
        GElf_Shdr header;
        if (!gelf_getshdr(elf_getscn(elf->handle, i), &header) || !(header.sh_flags & SHF_ALLOC))
            continue;
        const char *name = xp_elf_section_name(elf, &header);
        places[i] = (section_place){xp_segments_offset(segments, header.sh_addr) - header.sh_addr,
                                    true, strstr(name, "text") || strstr(name, "data")};
        if (elf->header.e_type == ET_REL)
            place_module_section(&places[i], &header, name, &module_size);
    }
    return places;
}

static bool is_wanted(const GElf_Sym *symbol, const char *name, const section_place *place) {
    switch (GELF_ST_TYPE(symbol->st_info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC:
    case STT_OBJECT:
        return true;
    case STT_NOTYPE: // an assembler's label, unless it is one of Arm's and RISC-V's $ markers
        return place->takes_labels && name[0] != '$' &&
               GELF_ST_VISIBILITY(symbol->st_other) != STV_HIDDEN &&
               GELF_ST_VISIBILITY(symbol->st_other) != STV_INTERNAL;
    default:
        return false;
    }
}

static unsigned rank_of(const GElf_Sym *symbol) {
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    return (binding == STB_GLOBAL ? XP_RANK_GLOBAL : 0) |
           (binding != STB_WEAK ? XP_RANK_STRONG : 0) |
           (GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE ? XP_RANK_TYPED : 0);
}

const char *xp_elf_add_symbols(xp_symbol_table *table, const xp_elf *elf, uint32_t type,
                               const xp_segments *segments) {
    GElf_Shdr header;
    Elf_Data *symbols = elf_getdata(xp_elf_section_of_type(elf, type, &header), NULL);
    Elf_Data *strings = symbols ? elf_getdata(elf_getscn(elf->handle, header.sh_link), NULL) : NULL;
    if (!strings || !strings->d_buf || !strings->d_size)
        return NULL;
    const char *names = xp_arena_copy(&table->names, strings->d_buf, strings->d_size);

    Elf_Data *versions = NULL;
    if (type == SHT_DYNSYM)
        versions = elf_getdata(xp_elf_section_of_type(elf, SHT_GNU_versym, &header), NULL);
    size_t section_count;
    XP_AUTOFREE section_place *places = place_sections(elf, segments, &section_count);
    uint32_t source_file = 0;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_name >= strings->d_size)
            continue;
        if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
            source_file = symbol.st_name;
        const section_place *place = &places[symbol.st_shndx < section_count ? symbol.st_shndx : 0];
        if (!symbol.st_name || !place->loaded || !is_wanted(&symbol, names + symbol.st_name, place))
            continue;
        if (elf->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            symbol.st_value &= ~1ULL; // the Thumb bit
        xp_table_entry *entry = xp_table_add(table, symbol.st_value + place->shift, symbol.st_size,
                                             names + symbol.st_name);
        entry->rank = rank_of(&symbol);
        entry->indirect = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
        GElf_Versym version;
        entry->outdated = versions && gelf_getversym(versions, i, &version) && version >> 15;
        if (type == SHT_SYMTAB && GELF_ST_BIND(symbol.st_info) == STB_LOCAL)
            entry->source_file = source_file;
    }
    return names;
}
