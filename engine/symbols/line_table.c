#include "symbols/line_table.h"

#include <dwarf.h>

#include "base/memory.h"
#include "symbols/elf_file.h"

typedef struct header {
    const xp_line_sections *sections;
    bool wide; // 64-bit DWARF
    uint8_t instruction_size, first_special;
    const uint8_t *operand_counts;
    struct {
        uint16_t bytes;
        int16_t lines;
    } special[UINT8_MAX + 1]; // how far each special opcode advances
} header;

// libdw has already unpacked the sections that were compressed.
static xp_cursor contents(const xp_elf *elf, const char *name, const char *packed_name) {
    GElf_Shdr found;
    Elf_Scn *section = xp_elf_section(elf, name, &found);
    Elf_Data *data =
        elf_getdata(section ? section : xp_elf_section(elf, packed_name, &found), NULL);
    bool big = elf_getident(elf->handle, NULL)[EI_DATA] == ELFDATA2MSB;
    bool swap = big != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    return data && data->d_buf ? xp_cursor_over(data->d_buf, data->d_size, swap)
                               : xp_cursor_over("", 0, false);
}

xp_line_sections xp_line_sections_of(Dwarf *dwarf) {
    xp_elf elf = {.handle = dwarf_getelf(dwarf)};
    return (xp_line_sections){.lines = contents(&elf, ".debug_line", ".zdebug_line"),
                              .line_strings = contents(&elf, ".debug_line_str", ".zdebug_line_str"),
                              .strings = contents(&elf, ".debug_str", ".zdebug_str")};
}

__attribute__((always_inline)) static inline uint64_t take_leb128(xp_cursor *cursor,
                                                                  bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
        uint8_t byte = xp_cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (byte < 0x80)
            return is_signed && byte >= 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    return value;
}

static uint64_t take_offset(const header *head, xp_cursor *cursor) {
    return head->wide ? xp_cursor_u64(cursor) : xp_cursor_u32(cursor);
}

static const char *string_at(xp_cursor section, uint64_t offset) {
    xp_cursor_take(&section, offset);
    return xp_cursor_string(&section);
}

// A field is a text or a number. Those that nothing here uses, such as checksums, are skipped.
static uint64_t take_field(const header *head, xp_cursor *in, uint64_t form, const char **text) {
    switch (form) {
    case DW_FORM_string:
        *text = xp_cursor_string(in);
        return 0;
    case DW_FORM_line_strp:
        *text = string_at(head->sections->line_strings, take_offset(head, in));
        return 0;
    case DW_FORM_strp:
        *text = string_at(head->sections->strings, take_offset(head, in));
        return 0;
    case DW_FORM_udata:
        return take_leb128(in, false);
    case DW_FORM_data1:
        return xp_cursor_u8(in);
    case DW_FORM_data2:
        return xp_cursor_u16(in);
    case DW_FORM_data4:
        return xp_cursor_u32(in);
    case DW_FORM_data8:
        return xp_cursor_u64(in);
    case DW_FORM_block:
        xp_cursor_take(in, take_leb128(in, false));
        return 0;
    default:
        xp_cursor_take(in, form == DW_FORM_data16 ? 16 : UINT64_MAX);
        return 0;
    }
}

static void add_file(xp_line_table *table, const xp_line_table *folders, const char *name,
                     uint64_t folder) {
    bool elsewhere = folders && folder && folder < folders->files.count;
    *XP_APPEND(table->files) =
        (xp_line_file){elsewhere ? folders->files.items[folder].name : NULL, name, NULL};
}

// Since DWARF 5 a list of folders or files starts with a description of its fields.
static void take_described_list(xp_line_table *list, const xp_line_table *folders,
                                const header *head, xp_cursor *in) {
    unsigned field_count = xp_cursor_u8(in);
    xp_cursor description = *in;
    for (unsigned i = 0; i < 2 * field_count; i++)
        take_leb128(in, false);
    for (uint64_t left = take_leb128(in, false); left && field_count && !in->overrun; left--) {
        xp_cursor fields = description;
        const char *name = NULL;
        uint64_t folder = 0;
        for (unsigned i = 0; i < field_count; i++) {
            const char *text = NULL;
            uint64_t meaning = take_leb128(&fields, false);
            uint64_t number = take_field(head, in, take_leb128(&fields, false), &text);
            name = meaning == DW_LNCT_path ? text : name;
            folder = meaning == DW_LNCT_directory_index ? number : folder;
        }
        add_file(list, folders, name, folder);
    }
}

// Before that a list counts from 1 and ends in an empty name.
static void take_plain_list(xp_line_table *list, const xp_line_table *folders, xp_cursor *in) {
    add_file(list, NULL, NULL, 0);
    for (const char *name; *(name = xp_cursor_string(in));) {
        add_file(list, folders, name, folders ? take_leb128(in, false) : 0);
        for (int i = 0; folders && i < 2; i++) // its time and size
            take_leb128(in, false);
    }
}

// Leaves `unit` at the program.
static bool take_header(xp_line_table *table, header *head, xp_cursor *unit) {
    uint16_t version = xp_cursor_u16(unit);
    xp_cursor_take(unit, version >= 5 ? 2 : 0);
    xp_cursor in = xp_cursor_slice(unit, take_offset(head, unit));
    head->instruction_size = xp_cursor_u8(&in);
    xp_cursor_take(&in, version >= 4 ? 2 : 1);
    uint8_t line_base = xp_cursor_u8(&in), line_range = xp_cursor_u8(&in);
    head->first_special = xp_cursor_u8(&in);
    for (int code = head->first_special, step = 0; line_range && code <= UINT8_MAX;
         code++, step++) {
        head->special[code].bytes = step / line_range * head->instruction_size;
        head->special[code].lines = (int16_t)((int8_t)line_base + step % line_range);
    }
    head->operand_counts = xp_cursor_take(&in, head->first_special - 1ULL);
    XP_CLEANUP(xp_line_table_deinit) xp_line_table folders = {0};
    if (version >= 5) {
        take_described_list(&folders, NULL, head, &in);
        take_described_list(table, &folders, head, &in);
    } else {
        take_plain_list(&folders, NULL, &in);
        take_plain_list(table, &folders, &in);
    }
    return !in.overrun && line_range && version >= 2 && version <= 5;
}

// Optimising compilers give several rows for one address, and for one line; one of each is enough.
static inline void add_row(xp_line_table *table, size_t first, xp_line row) {
    size_t count = table->rows.count;
    xp_line *rows = table->rows.items =
        xp_reserve(table->rows.items, &table->rows.capacity, count + 1, sizeof row);
    if (count > first)
        count -= rows[count - 1].address == row.address;
    rows[count] = row;
    if (count > first)
        count -= (rows[count - 1].number == row.number) & (rows[count - 1].file == row.file);
    table->rows.count = count + 1;
}

// Runs the program to the end of a sequence, and returns its last address; 0 if there is no end.
// The cursor is a copy, so that it can stay in registers.
static uint64_t run_sequence(xp_line_table *table, const header *head, xp_cursor *program) {
    xp_cursor in = *program;
    size_t first = table->rows.count;
    for (xp_line state = {0, 1, 1}; xp_cursor_left(&in);) {
        uint8_t code = xp_cursor_u8(&in);
        if (code >= head->first_special) {
            state.address += head->special[code].bytes;
            state.number += head->special[code].lines;
            add_row(table, first, state);
        } else if (code == DW_LNS_set_column) {
            take_leb128(&in, false);
        } else if (code == DW_LNS_copy) {
            add_row(table, first, state);
        } else if (code == DW_LNS_advance_line) {
            state.number += take_leb128(&in, true);
        } else if (code == DW_LNS_set_file) {
            state.file = take_leb128(&in, false);
        } else if (code == DW_LNS_advance_pc) {
            state.address += take_leb128(&in, false) * head->instruction_size;
        } else if (code == DW_LNS_const_add_pc) {
            state.address += head->special[UINT8_MAX].bytes;
        } else if (code == DW_LNS_fixed_advance_pc) {
            state.address += xp_cursor_u16(&in);
        } else if (code) {
            for (unsigned i = 0; i < head->operand_counts[code - 1]; i++)
                take_leb128(&in, false);
        } else {
            xp_cursor extended = xp_cursor_slice(&in, take_leb128(&in, false));
            code = xp_cursor_u8(&extended);
            if (code == DW_LNE_set_address)
                state.address = xp_cursor_left(&extended) == 4 ? xp_cursor_u32(&extended)
                                                               : xp_cursor_u64(&extended);
            if (code == DW_LNE_end_sequence) {
                *program = in;
                return state.address;
            }
        }
    }
    *program = in;
    return 0;
}

void xp_line_table_read(xp_line_table *table, const xp_line_sections *sections, uint64_t offset) {
    xp_cursor all = sections->lines;
    xp_cursor_take(&all, offset);
    uint32_t length = xp_cursor_u32(&all);
    header head = {sections, .wide = length == UINT32_MAX};
    xp_cursor in = xp_cursor_slice(&all, head.wide ? xp_cursor_u64(&all) : length);
    if (!take_header(table, &head, &in))
        return;
    while (xp_cursor_left(&in)) {
        size_t first = table->rows.count;
        uint64_t end = run_sequence(table, &head, &in);
        if (first < table->rows.count)
            xp_spans_add_range(&table->sequences, table->rows.items[first].address, end,
                               table->ends.count);
        *XP_APPEND(table->ends) = table->rows.count;
    }
    xp_spans_sort(&table->sequences);
}

const xp_line *xp_line_table_find(const xp_line_table *table, uint64_t address) {
    const xp_span *sequence = xp_spans_find(&table->sequences, address);
    if (!sequence)
        return NULL;
    size_t first = sequence->item ? table->ends.items[sequence->item - 1] : 0;
    const xp_line *row = &table->rows.items[first];
    for (size_t left = table->ends.items[sequence->item] - first; left > 1; left -= left / 2)
        row += row[left / 2].address <= address ? left / 2 : 0;
    return row;
}

void xp_line_table_deinit(xp_line_table *table) {
    free(table->files.items);
    free(table->rows.items);
    free(table->ends.items);
    free(table->sequences.items);
}
