#include "symbols/go_table.h"

#include "base/memory.h"

static const uint32_t MAGIC_1_18 = 0xfffffff0, MAGIC_1_20 = 0xfffffff1;

// Where inlining comes among a function's tables of values, and among its other data.
enum { INLINED_CALLS_INDEX = 2, INLINE_TREE_INDEX = 3 };
enum { INDEX_ENTRY_SIZE = 8 };

static xp_cursor from_offset(xp_cursor bytes, uint64_t offset) {
    xp_cursor_take(&bytes, offset);
    return bytes;
}

static uint32_t u32_at(xp_cursor bytes, uint64_t offset) {
    xp_cursor_take(&bytes, offset);
    return xp_cursor_u32(&bytes);
}

static const char *string_at(xp_cursor strings, uint32_t offset) {
    xp_cursor_take(&strings, offset);
    return xp_cursor_string(&strings);
}

static uint64_t take_word(const xp_go_table *table, xp_cursor *bytes) {
    return table->word_size == 8 ? xp_cursor_u64(bytes) : xp_cursor_u32(bytes);
}

bool xp_go_table_read(xp_go_table *table, xp_cursor bytes) {
    xp_cursor header = bytes;
    uint32_t magic = xp_cursor_u32(&header);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || xp_cursor_u16(&header) != 0)
        return false;
    *table = (xp_go_table){.since_1_20 = magic == MAGIC_1_20};
    table->function_data = xp_cursor_over(NULL, 0, bytes.swap);
    table->instruction_size = xp_cursor_u8(&header);
    table->word_size = xp_cursor_u8(&header);
    if (!table->instruction_size || (table->word_size != 4 && table->word_size != 8))
        return false;
    uint64_t function_count = take_word(table, &header);
    take_word(table, &header); // the number of files
    table->text_start = take_word(table, &header);

    // The parts follow one another, and the last runs to the end.
    xp_cursor *parts[] = {&table->names, &table->units, &table->files, &table->values,
                          &table->functions};
    for (size_t i = 0; i < XP_LENGTH(parts); i++) {
        *parts[i] = from_offset(bytes, take_word(table, &header));
        if (parts[i]->overrun || (i && parts[i]->at < parts[i - 1]->at))
            return false;
        if (i)
            parts[i - 1]->end = parts[i]->at;
    }
    table->function_count = function_count;
    return !header.overrun && function_count > 0 && function_count < UINT32_MAX &&
           function_count < xp_cursor_left(&table->functions) / INDEX_ENTRY_SIZE;
}

static uint64_t start_of(const xp_go_table *table, uint32_t number) {
    return table->text_start + u32_at(table->functions, (uint64_t)number * INDEX_ENTRY_SIZE);
}

bool xp_go_function_number(const xp_go_table *table, uint32_t number, xp_go_function *function) {
    if (number >= table->function_count)
        return false;
    uint32_t record_at = u32_at(table->functions, (uint64_t)number * INDEX_ENTRY_SIZE + 4);
    xp_cursor record = from_offset(table->functions, record_at);
    *function = (xp_go_function){start_of(table, number), .end = start_of(table, number + 1)};
    xp_cursor_u32(&record); // its start again
    function->name = string_at(table->names, xp_cursor_u32(&record));
    xp_cursor_take(&record, 8); // the size of its arguments, and where it runs deferred calls
    function->frame_sizes = xp_cursor_u32(&record);
    function->file_numbers = xp_cursor_u32(&record);
    function->lines = xp_cursor_u32(&record);
    uint32_t value_table_count = xp_cursor_u32(&record);
    function->first_file = xp_cursor_u32(&record);
    xp_cursor_take(&record, table->since_1_20 ? 5 : 1); // its first line, and its kind
    function->flags = xp_cursor_u8(&record);
    xp_cursor_u8(&record);
    uint8_t data_count = xp_cursor_u8(&record);

    xp_cursor value_tables = xp_cursor_slice(&record, value_table_count * 4ULL);
    function->inlined_calls = u32_at(value_tables, INLINED_CALLS_INDEX * 4ULL);
    function->inline_tree =
        data_count > INLINE_TREE_INDEX ? u32_at(record, INLINE_TREE_INDEX * 4ULL) : UINT32_MAX;
    return !record.overrun && *function->name && function->start < function->end;
}

bool xp_go_function_at(const xp_go_table *table, uint64_t address, xp_go_function *function) {
    uint32_t number = 0;
    for (uint32_t left = table->function_count; left > 1; left -= left / 2)
        if (start_of(table, number + left / 2) <= address)
            number += left / 2;
    return xp_go_function_number(table, number, function) && function->start <= address &&
           address < function->end;
}

static uint32_t take_varint(xp_cursor *bytes) {
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint8_t byte = xp_cursor_u8(bytes);
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

// A table of values is a list of steps from -1: a change in zigzag form, and how many instructions
// the new value holds for. A change of 0 ends it. Returns -1 where there is no value.
static int32_t value_at(const xp_go_table *table, const xp_go_function *function, uint32_t which,
                        uint64_t address) {
    xp_cursor steps = from_offset(table->values, which);
    uint32_t value = UINT32_MAX;
    for (uint64_t reached = function->start; which && !steps.overrun;) {
        uint32_t change = take_varint(&steps);
        if (!change && reached != function->start)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        reached += (uint64_t)take_varint(&steps) * table->instruction_size;
        if (address < reached)
            return (int32_t)value;
    }
    return -1;
}

int32_t xp_go_frame_size(const xp_go_table *table, const xp_go_function *function,
                         uint64_t address) {
    return value_at(table, function, function->frame_sizes, address);
}

typedef struct inlined_call {
    uint32_t name;
    uint32_t site; // from the function's start: an instruction whose position is that of the call
} inlined_call;

static bool read_inlined_call(const xp_go_table *table, xp_cursor function_data,
                              const xp_go_function *function, int32_t index, inlined_call *call) {
    if (index < 0 || function->inline_tree == UINT32_MAX)
        return false;
    uint64_t size = table->since_1_20 ? 16 : 20, name_at = table->since_1_20 ? 4 : 12;
    xp_cursor entry = from_offset(function_data, function->inline_tree + index * size + name_at);
    call->name = xp_cursor_u32(&entry);
    call->site = xp_cursor_u32(&entry);
    return !entry.overrun && call->site < function->end - function->start;
}

static bool starts_a_name(const xp_go_table *table, uint32_t offset) {
    return offset < xp_cursor_left(&table->names) && (!offset || !table->names.at[offset - 1]);
}

bool xp_go_table_fits(const xp_go_table *table, xp_cursor function_data) {
    enum { ENOUGH_TREES = 16 };
    unsigned trees = 0;
    for (uint32_t number = 0; number < table->function_count && trees < ENOUGH_TREES; number++) {
        xp_go_function function;
        inlined_call call;
        if (!xp_go_function_number(table, number, &function) || function.inline_tree == UINT32_MAX)
            continue;
        if (!read_inlined_call(table, function_data, &function, 0, &call) ||
            !starts_a_name(table, call.name))
            return false;
        trees += call.name != 0; // mere zeros prove nothing
    }
    return trees > 0;
}

static xp_source_frame position_at(const xp_go_table *table, const xp_go_function *function,
                                   uint64_t address) {
    int32_t number = value_at(table, function, function->file_numbers, address);
    int32_t line = value_at(table, function, function->lines, address);
    if (number < 0 || line < 0)
        return (xp_source_frame){function->name, NULL, 0};
    xp_cursor entry = from_offset(table->units, ((uint64_t)function->first_file + number) * 4);
    const char *file = string_at(table->files, xp_cursor_u32(&entry));
    return (xp_source_frame){function->name, *file && !entry.overrun ? file : NULL, line};
}

size_t xp_go_find_source(const xp_go_table *table, uint64_t address, xp_source_frame *frames,
                         size_t capacity) {
    xp_go_function function;
    if (!xp_go_function_at(table, address, &function))
        return 0;
    size_t count = 0;
    while (count < capacity) {
        xp_source_frame *frame = &frames[count++];
        *frame = position_at(table, &function, address);
        int32_t index = value_at(table, &function, function.inlined_calls, address);
        inlined_call call;
        if (!read_inlined_call(table, table->function_data, &function, index, &call))
            break;
        frame->function = string_at(table->names, call.name);
        address = function.start + call.site;
    }
    return count && frames[0].file ? count : 0;
}
