// Linkers lay stubs out in many ways, but each stub jumps through a GOT slot, and the relocation
// of that slot names it.
#include <string.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/memory.h"
#include "symbols/elf_symbols.h"

const char *const xp_stub_sections[] = {".plt.sec", ".plt.got", ".plt", ".iplt", NULL};

typedef struct stub_reader {
    const xp_elf *elf;
    const xp_segments *segments;
    const xp_symbol_table *functions;
    uint64_t got;        // what %ebx holds in 32-bit position-independent code
    xp_map stub_of_slot; // indexes into `stubs`
    xp_symbol_table *stubs;
    xp_arena *names;
} stub_reader;

static uint64_t x86_slot(const stub_reader *reader, const uint8_t *code, size_t size,
                         uint64_t address) {
    size_t at = 0;
    if (code[0] == 0xf3) // endbr
        at += 4;
    if (code[at] == 0x41 && code[at + 1] == 0xbb) // mold's mov $index,%r11d
        at += 6;
    else if (code[at] == 0xb9) // and its mov $index,%ecx
        at += 5;
    if (at < size && code[at] == 0xf2) // bnd
        at++;
    if (at + 6 > size || code[at] != 0xff || (code[at + 1] != 0x25 && code[at + 1] != 0xa3))
        return 0;
    int32_t operand = xp_load32(code + at + 2);
    if (reader->elf->header.e_machine == EM_X86_64)
        return address + at + 6 + operand;
    return (uint32_t)(operand + (code[at + 1] == 0xa3 ? reader->got : 0));
}

// adrp x16, PAGE; ldr x17, [x16, OFFSET]
static uint64_t arm64_slot(const uint8_t *code, uint64_t address) {
    uint32_t adrp = xp_load32(code), ldr = xp_load32(code + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return 0;
    uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    int64_t distance = (int64_t)(int32_t)(pages << 11) * 2;
    return (address & ~0xfffULL) + distance + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

static void add_stub(stub_reader *reader, uint64_t slot, uint64_t offset, uint64_t size) {
    xp_map_ensure(&reader->stub_of_slot, slot)->number = reader->stubs->count;
    xp_table_add(reader->stubs, offset, size, ".plt");
}

static void find_stubs(stub_reader *reader, const char *name) {
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(xp_elf_section(reader->elf, name, &header), NULL);
    if (!data || !data->d_buf)
        return;
    const uint8_t *code = data->d_buf;
    uint64_t offset = xp_segments_offset(reader->segments, header.sh_addr);
    bool arm64 = reader->elf->header.e_machine == EM_AARCH64;
    size_t first = reader->stubs->count, step = arm64 ? 4 : 8;
    xp_table_add(reader->stubs, offset, data->d_size, ".plt");
    for (size_t at = 0; at + 8 <= data->d_size; at += step) {
        uint64_t slot = arm64 ? arm64_slot(code + at, header.sh_addr + at)
                              : x86_slot(reader, code + at, data->d_size - at, header.sh_addr + at);
        if (!slot || xp_map_find(&reader->stub_of_slot, slot))
            continue;
        size_t start = arm64 && at && xp_load32(code + at - 4) == 0xd503245f ? at - 4 : at; // bti
        reader->stubs->items[reader->stubs->count - 1].symbol.end = offset + start;
        if (!start)
            reader->stubs->count = first;
        add_stub(reader, slot, offset + start, data->d_size - start);
    }
}

static const char *target_of(const stub_reader *reader, const GElf_Shdr *section,
                             const GElf_Rela *relocation) {
    if (!GELF_R_SYM(relocation->r_info)) {
        uint64_t offset = xp_segments_offset(reader->segments, relocation->r_addend);
        const xp_symbol *resolver = xp_table_find(reader->functions, offset);
        return resolver && resolver->start == offset ? resolver->raw_name : NULL;
    }
    Elf_Scn *table = elf_getscn(reader->elf->handle, section->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(table, &header) ||
        !gelf_getsym(elf_getdata(table, NULL), GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(reader->elf->handle, header.sh_link, symbol.st_name);
}

static bool read_relocation(Elf_Data *data, uint32_t type, int index, GElf_Rela *relocation) {
    if (type == SHT_RELA)
        return gelf_getrela(data, index, relocation);
    GElf_Rel plain;
    if (!gelf_getrel(data, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static void name_stubs(stub_reader *reader, Elf_Scn *section, const GElf_Shdr *header) {
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Rela relocation;
    for (int i = 0; read_relocation(data, header->sh_type, i, &relocation); i++) {
        const xp_map_entry *stub = xp_map_find(&reader->stub_of_slot, relocation.r_offset);
        const char *target = stub ? target_of(reader, header, &relocation) : NULL;
        if (!target)
            continue;
        char *name = xp_arena_alloc(reader->names, strlen(target) + sizeof "@plt");
        memcpy(stpcpy(name, target), "@plt", sizeof "@plt");
        reader->stubs->items[stub->number].symbol.raw_name = name;
    }
}

void xp_elf_add_stubs(xp_symbol_table *stubs, const xp_elf *elf, const xp_symbol_table *functions,
                      const xp_segments *segments, xp_arena *names) {
    unsigned machine = elf->header.e_machine;
    if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
        return;
    stub_reader reader = {elf, segments, functions, .stubs = stubs, .names = names};
    GElf_Shdr header;
    if (xp_elf_section(elf, ".got.plt", &header) || xp_elf_section(elf, ".got", &header))
        reader.got = header.sh_addr;
    for (const char *const *name = xp_stub_sections; *name; name++)
        find_stubs(&reader, *name);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
            (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
            name_stubs(&reader, section, &header);
    xp_map_deinit(&reader.stub_of_slot);
}
