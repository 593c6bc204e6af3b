// Opens a binary, and finds its functions by name.
#include "probes/probed_file.h"

#include <bpf/btf.h>
#include <dwarf.h>
#include <string.h>

#include "symbols/demangle.h"

static void read_dynamic_section(xp_probed_file *file, xp_file_facts *facts) {
    const xp_elf *elf = file->object->binary;
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(xp_elf_section_of_type(elf, SHT_DYNAMIC, &header), NULL);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        bool is_path = entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
        if (!is_path && entry.d_tag != DT_NEEDED)
            continue;
        const char *text = elf_strptr(elf->handle, header.sh_link, entry.d_un.d_val);
        if (is_path)
            facts->search_path = text;
        else if (text)
            *XP_APPEND(file->needed) = text;
    }
}

xp_error *xp_probed_file_open(const char *path, xp_probed_file **opened, xp_file_facts *facts) {
    xp_probed_file *file = xp_alloc(1, sizeof *file);
    file->symbols = xp_symbols_new(&(xp_symbol_options){0});
    xp_dso_identity identity = {.kind = XP_DSO_FILE, .path = path, .name = path};
    xp_object *object = file->object = (xp_object *)xp_symbols_dso(file->symbols, &identity);
    xp_object_open(object);
    if (!object->binary) {
        xp_error *error = xp_error_new("%s: %s", path, object->problem);
        xp_probed_file_close(file);
        return error;
    }
    GElf_Shdr header;
    *facts = (xp_file_facts){
        .dso = &object->dso,
        .machine = object->binary->header.e_machine,
        .has_go = xp_elf_section(object->binary, ".go.buildinfo", &header) != NULL,
    };
    read_dynamic_section(file, facts);
    *opened = file;
    return NULL;
}

void xp_probed_file_close(xp_probed_file *file) {
    if (file->frames)
        dwarf_cfi_end(file->frames);
    btf__free(file->btf);
    xp_table_deinit(&file->aliases);
    if (file->symbols)
        xp_symbols_free(file->symbols);
    free(file->needed.items);
    free(file->notes.items);
    free(file->types.items);
    free(file->members.items);
    free(file);
}

const char *xp_needed_library(xp_probed_file *file, size_t index) {
    return index < file->needed.count ? file->needed.items[index] : NULL;
}

uint64_t xp_offset_of_address(xp_probed_file *file, uint64_t address) {
    return xp_segments_offset(&file->object->segments, address);
}

const char *xp_slot_contents(xp_probed_file *file, uint64_t slot, uint64_t *address) {
    const xp_elf *elf = file->object->binary;
    GElf_Shdr header;
    if (!xp_elf_section(elf, ".got", &header) || slot - header.sh_addr >= header.sh_size)
        return NULL;
    Elf_Data *relocations = elf_getdata(xp_elf_section(elf, ".rela.dyn", &header), NULL);
    Elf_Data *symbols = elf_getdata(xp_elf_section_of_type(elf, SHT_DYNSYM, &header), NULL);
    GElf_Rela entry;
    GElf_Sym symbol;
    for (int i = 0; relocations && gelf_getrela(relocations, i, &entry); i++) {
        if (entry.r_offset != slot)
            continue;
        if (GELF_R_TYPE(entry.r_info) == R_X86_64_RELATIVE)
            *address = entry.r_addend;
        else if (symbols && gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol))
            return elf_strptr(elf->handle, header.sh_link, symbol.st_name);
    }
    return NULL;
}

// The object's own table is made to keep one name for each address, so this takes it away first.
static const xp_symbol_table *aliases_of(xp_probed_file *file) {
    xp_object *object = file->object;
    if (!file->aliases.count) {
        xp_symbol_table own = object->table;
        object->table = (xp_symbol_table){0};
        xp_object_add_elf_symbols(object);
        file->aliases = object->table;
        object->table = own;
    }
    return &file->aliases;
}

// How well a symbol answers to a name: exactly or as the default version, as an older version, or
// not at all. The pieces that a compiler splits off a function are not its entry.
static size_t closeness(xp_object *object, const xp_table_entry *entry, const char *wanted) {
    size_t length = strlen(wanted);
    const char *name = entry->symbol.raw_name;
    if (strncmp(name, wanted, length) != 0 && !strstr(name, ".cold") && !strstr(name, ".part."))
        name = xp_object_demangle(object, name);
    if (strncmp(name, wanted, length) != 0 || (name[length] && name[length] != '@'))
        return 0;
    return entry->outdated || (name[length] == '@' && name[length + 1] != '@') ? 1 : 2;
}

size_t xp_find_functions(xp_probed_file *file, const char *name, xp_named_function *found,
                         size_t capacity) {
    const xp_symbol_table *table = aliases_of(file);
    XP_CLEANUP(xp_map_deinit) xp_map by_offset = {0};
    for (size_t i = 0, best = 1; i < table->count; i++) {
        size_t score = closeness(file->object, &table->items[i], name);
        if (score > best) {
            best = score;
            xp_map_deinit(&by_offset);
        }
        if (score == best)
            xp_map_ensure(&by_offset, table->items[i].symbol.start)->pointer = &table->items[i];
    }
    for (size_t i = 0; i < by_offset.count && i < capacity; i++) {
        const xp_table_entry *entry = by_offset.items[i].pointer;
        const char *source =
            entry->source_file ? file->object->source_files + entry->source_file : NULL;
        found[i] = (xp_named_function){entry->symbol.start, entry->symbol.raw_name, source,
                                       entry->indirect};
    }
    return by_offset.count;
}

const char *xp_function_name(xp_probed_file *file, size_t index) {
    const xp_symbol_table *table = aliases_of(file);
    if (index >= table->count)
        return NULL;
    return xp_object_demangle(file->object, table->items[index].symbol.raw_name);
}

const char *xp_function_signature(xp_probed_file *file, const char *raw_name) {
    XP_AUTOFREE char *signature = xp_demangle(raw_name, true);
    return xp_intern_string(&file->object->strings, signature ? signature : raw_name);
}

xp_frame_state xp_frame_at(xp_probed_file *file, uint64_t offset) {
    const xp_elf *elf = file->object->binary;
    if (!file->frames)
        file->frames = dwarf_getcfi_elf(elf->handle);
    XP_AUTOFREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops;
    size_t count;
    uint64_t address = xp_segments_address(&file->object->segments, offset);
    if (!file->frames || dwarf_cfi_addrframe(file->frames, address, &frame) != 0 ||
        dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
        return XP_FRAME_UNKNOWN;
    // DWARF's number for the stack pointer, and what a call pushes.
    unsigned machine = elf->header.e_machine;
    uint64_t sp = machine == EM_X86_64 ? 7 : machine == EM_386 ? 4 : 31;
    uint64_t pushed = machine == EM_X86_64 ? 8 : machine == EM_386 ? 4 : 0;
    bool empty =
        count == 1 && ops->atom == DW_OP_bregx && ops->number == sp && ops->number2 == pushed;
    return empty ? XP_FRAME_EMPTY : XP_FRAME_IN_USE;
}
