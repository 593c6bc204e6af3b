// Go's table of functions, with its function data as a second part; or a whole ELF file.
#include "base/memory.h"
#include "fuzz.h"
#include "symbols/go_program.h"

static void read_function(const xp_go_table *table, uint32_t number) {
    xp_go_function function;
    if (!xp_go_function_number(table, number, &function))
        return;
    const uint64_t addresses[] = {function.start, function.start + 20, function.end - 1};
    for (size_t i = 0; i < XP_LENGTH(addresses); i++) {
        xp_source_frame frames[8];
        size_t count = xp_go_find_source(table, addresses[i], frames, XP_LENGTH(frames));
        xp_go_frame_size(table, &function, addresses[i]);
        for (size_t j = 0; j < count; j++) {
            free(xp_strdup(frames[j].function));
            free(xp_strdup(frames[j].file ? frames[j].file : ""));
        }
    }
}

static void read_functions(const xp_go_table *table) {
    for (uint32_t number = 0; number < table->function_count; number++)
        read_function(table, number);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    xp_go_table table;
    xp_elf *elf = xp_elf_of_memory(memcpy(xp_alloc(1, size + 1), bytes, size), size);
    if (xp_elf_find_go_table(elf, &table))
        read_functions(&table);
    xp_elf_close(elf);

    xp_bytes first = {bytes, size}, second = split_input(&first);
    if (!xp_go_table_read(&table, xp_cursor_over(first.bytes, first.size, false)))
        return 0;
    table.function_data = xp_cursor_over(second.bytes, second.size, false);
    xp_go_table_fits(&table, table.function_data);
    read_functions(&table);
    return 0;
}
