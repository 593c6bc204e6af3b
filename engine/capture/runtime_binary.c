#include "capture/runtime_binary.h"

#include <string.h>

static bool find_symbol(const xp_elf *elf, uint32_t type, const char *name, GElf_Sym *symbol) {
    GElf_Shdr header;
    Elf_Data *table = elf_getdata(xp_elf_section_of_type(elf, type, &header), NULL);
    Elf_Data *names = table ? elf_getdata(elf_getscn(elf->handle, header.sh_link), NULL) : NULL;
    size_t size = strlen(name) + 1;
    for (int i = 0; names && names->d_buf && gelf_getsym(table, i, symbol); i++)
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_name + size <= names->d_size &&
            memcmp((const char *)names->d_buf + symbol->st_name, name, size) == 0)
            return true;
    return false;
}

bool xp_elf_exports(const xp_elf *elf, const char *name) {
    return find_symbol(elf, SHT_DYNSYM, name, &(GElf_Sym){0});
}

bool xp_runtime_binary_symbol(xp_runtime_binary *binary, const char *name,
                              xp_address_range *range) {
    GElf_Sym symbol;
    if (!find_symbol(binary->elf, SHT_DYNSYM, name, &symbol) &&
        !find_symbol(binary->elf, SHT_SYMTAB, name, &symbol))
        return false;
    *range = (xp_address_range){symbol.st_value, symbol.st_value + symbol.st_size};
    return true;
}

const char *xp_runtime_binary_bytes(xp_runtime_binary *binary, uint64_t address, size_t size) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf->handle, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_type == SHT_NOBITS || address - header.sh_addr >= header.sh_size)
            continue;
        const Elf_Data *data = elf_rawdata(section, NULL);
        uint64_t at = address - header.sh_addr;
        bool fits = data && data->d_buf && at < data->d_size && size <= data->d_size - at;
        return fits ? (const char *)data->d_buf + at : NULL;
    }
    return NULL;
}

uint64_t xp_runtime_binary_find(xp_runtime_binary *binary, const char *bytes, size_t size) {
    GElf_Shdr header;
    const Elf_Data *data = elf_rawdata(xp_elf_section(binary->elf, ".rodata", &header), NULL);
    const char *found = data && data->d_buf ? memmem(data->d_buf, data->d_size, bytes, size) : NULL;
    return found ? header.sh_addr + (found - (const char *)data->d_buf) : 0;
}
