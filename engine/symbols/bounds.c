// Stripped code has no names, but .eh_frame still says where each function begins and ends. Such a
// function is called after its object and its link address, which stay the same from run to run.
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>

#include "symbols/object.h"

typedef struct frame_reader {
    const xp_elf *elf;
    Elf_Data *data;
    uint64_t address; // of the section
    xp_map encodings; // of addresses, by the offset of each common entry
} frame_reader;

static xp_cursor cursor_over(const frame_reader *reader, const uint8_t *bytes, size_t size) {
    int native = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB;
    return xp_cursor_over(bytes, size, reader->elf->header.e_ident[EI_DATA] != native);
}

static uint64_t take_encoded(const frame_reader *reader, xp_cursor *bytes, uint8_t encoding) {
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return reader->elf->header.e_ident[EI_CLASS] == ELFCLASS64 ? xp_cursor_u64(bytes)
                                                                   : xp_cursor_u32(bytes);
    case DW_EH_PE_udata4:
        return xp_cursor_u32(bytes);
    case DW_EH_PE_sdata4:
        return (int32_t)xp_cursor_u32(bytes);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return xp_cursor_u64(bytes);
    default: // no linker writes addresses in the other forms
        xp_cursor_take(bytes, UINT64_MAX);
        return 0;
    }
}

// Each letter of the augmentation has its own data, and that of 'R' is the encoding.
static uint8_t encoding_of(const frame_reader *reader, const Dwarf_CIE *common) {
    xp_cursor data = cursor_over(reader, common->augmentation_data, common->augmentation_data_size);
    for (const char *letter = common->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return xp_cursor_u8(&data);
        if (*letter == 'L')
            xp_cursor_u8(&data);
        if (*letter == 'P')
            take_encoded(reader, &data, xp_cursor_u8(&data));
    }
    return DW_EH_PE_absptr;
}

static void add_function(xp_object *object, const frame_reader *reader, const Dwarf_FDE *entry) {
    const xp_map_entry *encoding = xp_map_find(&reader->encodings, entry->CIE_pointer);
    if (!encoding || entry->end < entry->start)
        return;
    xp_cursor body = cursor_over(reader, entry->start, entry->end - entry->start);
    uint64_t start = take_encoded(reader, &body, encoding->number);
    uint64_t size = take_encoded(reader, &body, encoding->number);
    if ((encoding->number & 0x70) == DW_EH_PE_pcrel)
        start += reader->address + (entry->start - (const uint8_t *)reader->data->d_buf);
    if (size && !body.overrun)
        xp_table_add(&object->bounds, xp_segments_offset(&object->segments, start), size, "");
}

// A file that only has the recorded path may be another machine's build. Wrong names would look
// wrong, but wrong bounds would not.
static bool is_surely_recorded(const xp_object *object) {
    const xp_dso_identity *identity = &object->dso.identity;
    const xp_symbol_options *options = &object->owner->options;
    return identity->build_id.size || identity->kind == XP_DSO_VDSO || options->live ||
           *options->symfs || object->binary->status.st_ino == identity->inode;
}

void xp_object_load_bounds(xp_object *object) {
    if (object->sought_bounds)
        return;
    object->sought_bounds = true;
    xp_object_open(object);
    if (!object->binary || !is_surely_recorded(object))
        return;
    GElf_Shdr header = {0};
    frame_reader reader = {.elf = object->binary};
    reader.data = elf_rawdata(xp_elf_section(reader.elf, ".eh_frame", &header), NULL);
    reader.address = header.sh_addr;
    if (!reader.data || !reader.data->d_buf)
        return;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next;
         dwarf_next_cfi(reader.elf->header.e_ident, reader.data, true, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry))
            xp_map_ensure(&reader.encodings, at)->number = encoding_of(&reader, &entry.cie);
        else
            add_function(object, &reader, &entry.fde);
    }
    xp_map_deinit(&reader.encodings);
    xp_table_finish(&object->bounds);
}

char *xp_name_by_address(const xp_dso_identity *identity, uint64_t address) {
    const char *deleted = strstr(identity->name, " (deleted)");
    int length = (int)(deleted ? (size_t)(deleted - identity->name) : strlen(identity->name));
    return xp_format("%.*s+%#" PRIx64, length, identity->name, address);
}

const xp_symbol *xp_dso_find_bounds(xp_dso *dso, uint64_t offset) {
    if (dso->identity.kind != XP_DSO_FILE && dso->identity.kind != XP_DSO_VDSO)
        return NULL;
    const xp_stored *stored = ((xp_object *)dso)->stored;
    const xp_range *range = stored ? xp_ranges_find(&stored->bounds, offset, UINT64_MAX) : NULL;
    if (range)
        return &range->symbol;
    xp_object *object = xp_reader_of(dso);
    XP_ASK(object);
    xp_object_load_bounds(object);
    xp_symbol *function = (xp_symbol *)xp_table_find(&object->bounds, offset);
    if (function && !*function->raw_name) {
        uint64_t address = xp_segments_address(&object->segments, function->start);
        XP_AUTOFREE char *name = xp_name_by_address(&dso->identity, address);
        function->raw_name = xp_intern_string(&object->strings, name);
    }
    return function;
}
