#include "symbols/go_program.h"

// The words of the runtime's record of a module, its `moduledata`. Fields have come and gone before
// the address of the function data, so that one is found by trying each place where it may be.
enum { HEADER_WORD, NAMES_WORD, TEXT_WORD = 22, FIRST_DATA_WORD = 38, MODULE_WORDS = 48 };

static xp_cursor contents_of(const xp_elf *elf, Elf_Scn *section) {
    int native = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB;
    Elf_Data *data = elf_rawdata(section, NULL);
    bool present = data && data->d_buf;
    return xp_cursor_over(present ? data->d_buf : NULL, present ? data->d_size : 0,
                          elf->header.e_ident[EI_DATA] != native);
}

// From a link address to the end of its section.
static xp_cursor bytes_at(const xp_elf *elf, uint64_t address) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_type == SHT_NOBITS || address - header.sh_addr >= header.sh_size)
            continue;
        xp_cursor bytes = contents_of(elf, section);
        xp_cursor_take(&bytes, address - header.sh_addr);
        return bytes;
    }
    return contents_of(elf, NULL);
}

// Gives the header's link address. An external linker may merge the table into a wider section.
static bool find_header(const xp_elf *elf, xp_go_table *table, uint64_t *address) {
    static const char *const names[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    enum { ALIGNMENT = 4 };
    for (size_t i = 0; i < XP_LENGTH(names); i++) {
        GElf_Shdr header;
        xp_cursor bytes = contents_of(elf, xp_elf_section(elf, names[i], &header));
        for (uint64_t at = 0; xp_cursor_left(&bytes); at += ALIGNMENT) {
            if (xp_go_table_read(table, bytes)) {
                *address = header.sh_addr + at;
                return true;
            }
            xp_cursor_take(&bytes, ALIGNMENT);
        }
    }
    return false;
}

typedef struct module_search {
    const xp_elf *elf;
    size_t word_size;
    uint64_t header_address, names_address;
    uint64_t words[MODULE_WORDS];
} module_search;

static uint64_t take_word(const module_search *search, xp_cursor *bytes) {
    return search->word_size == 8 ? xp_cursor_u64(bytes) : xp_cursor_u32(bytes);
}

static bool is_module(const module_search *search) {
    return search->words[HEADER_WORD] == search->header_address &&
           search->words[NAMES_WORD] == search->names_address;
}

static bool find_module_in(module_search *search, const char *section) {
    GElf_Shdr header;
    xp_cursor bytes = contents_of(search->elf, xp_elf_section(search->elf, section, &header));
    while (xp_cursor_left(&bytes)) {
        xp_cursor record = bytes;
        if (take_word(search, &bytes) != search->header_address)
            continue;
        for (size_t i = 0; i < MODULE_WORDS; i++)
            search->words[i] = take_word(search, &record);
        if (is_module(search))
            return true;
    }
    return false;
}

// Some linkers leave the pointers of position-independent code as zeros, for the loader to fill.
static bool find_relocated_module(module_search *search) {
    GElf_Shdr header;
    Elf_Data *relocations = elf_getdata(xp_elf_section(search->elf, ".rela.dyn", &header), NULL);
    GElf_Rela entry;
    uint64_t module = 0;
    for (int i = 0; !module && gelf_getrela(relocations, i, &entry); i++)
        if ((uint64_t)entry.r_addend == search->names_address)
            module = entry.r_offset - NAMES_WORD * search->word_size;
    memset(search->words, 0, sizeof search->words);
    for (int i = 0; module && gelf_getrela(relocations, i, &entry); i++) {
        uint64_t word = (entry.r_offset - module) / search->word_size;
        if (word < MODULE_WORDS)
            search->words[word] = entry.r_addend;
    }
    return is_module(search);
}

static void read_module(const xp_elf *elf, uint64_t header_address, xp_go_table *table) {
    module_search search = {elf, table->word_size, .header_address = header_address};
    search.names_address = header_address + (table->names.at - bytes_at(elf, header_address).at);
    if (!find_module_in(&search, ".go.module") && !find_module_in(&search, ".noptrdata") &&
        !find_relocated_module(&search))
        return;
    table->text_start = search.words[TEXT_WORD];
    for (size_t i = FIRST_DATA_WORD; i < MODULE_WORDS; i++) {
        xp_cursor data = bytes_at(elf, search.words[i]);
        if (xp_go_table_fits(table, data)) {
            table->function_data = data;
            return;
        }
    }
}

bool xp_elf_find_go_table(const xp_elf *elf, xp_go_table *table) {
    GElf_Shdr header;
    uint64_t address;
    if (!xp_elf_section(elf, ".go.buildinfo", &header) || !find_header(elf, table, &address))
        return false;
    read_module(elf, address, table);
    return table->text_start;
}

const xp_go_table *xp_object_go_table(xp_object *object) {
    xp_object_open(object);
    if (!object->sought_go) {
        object->sought_go = true;
        xp_go_table table;
        if (xp_elf_find_go_table(object->binary, &table))
            object->go = memcpy(xp_alloc(1, sizeof table), &table, sizeof table);
    }
    return object->go;
}

bool xp_object_add_go_symbols(xp_object *object) {
    const xp_go_table *table = xp_object_go_table(object);
    if (!table)
        return false;
    const char *names =
        xp_arena_copy(&object->table.names, table->names.at, xp_cursor_left(&table->names));
    for (uint32_t number = 0; number < table->function_count; number++) {
        xp_go_function function;
        if (!xp_go_function_number(table, number, &function))
            continue;
        uint64_t offset = xp_segments_offset(&object->segments, function.start);
        const char *name = names + (function.name - (const char *)table->names.at);
        xp_table_add(&object->table, offset, function.end - function.start, name);
    }
    return true;
}

size_t xp_object_find_go_source(xp_object *object, uint64_t offset, xp_source_frame *frames,
                                size_t capacity) {
    const xp_go_table *table = xp_object_go_table(object);
    uint64_t address = xp_segments_address(&object->segments, offset);
    size_t count = table ? xp_go_find_source(table, address, frames, capacity) : 0;
    for (size_t i = 0; i < count; i++) {
        frames[i].function = xp_intern_string(&object->strings, frames[i].function);
        if (frames[i].file)
            frames[i].file = xp_intern_string(&object->strings, frames[i].file);
    }
    return count;
}
