#pragma once
// Go's own table of functions, the pclntab. The runtime needs it for tracebacks, so it stays in a
// stripped program, with names, lines, inlined calls and the size of each frame. This reads the
// layouts of Go 1.18 and later. The bytes are untrusted, and addresses are the linker's.

#include "base/cursor.h"
#include "xperf/symbols.h"

// It points into the program's bytes, and so does every string that it gives.
typedef struct xp_go_table {
    xp_cursor names, units, files, values, functions;
    uint32_t function_count;
    uint8_t instruction_size, word_size;
    bool since_1_20;
    // These two are known from the runtime's record of the module, which lies elsewhere.
    uint64_t text_start;
    xp_cursor function_data; // empty if it was not found; then there are no inlined calls
} xp_go_table;

// The runtime's marks on functions that a traceback has to treat specially.
enum {
    XP_GO_TOP_FRAME = 1, // nothing called it, as with runtime.goexit
    XP_GO_WRITES_SP = 2, // it switches stacks, so its frame size does not lead to its caller
    XP_GO_ASSEMBLY = 4,
};

typedef struct xp_go_function {
    uint64_t start, end;
    const char *name;
    uint8_t flags;
    uint32_t frame_sizes, file_numbers, lines, inlined_calls; // where each begins in `values`
    uint32_t first_file;                                      // its unit's, in `units`
    uint32_t inline_tree; // where it begins in `function_data`, or UINT32_MAX
} xp_go_function;

// `bytes` start at the table's header. False unless they are such a table.
bool xp_go_table_read(xp_go_table *table, xp_cursor bytes);
// Whether the table's inlined calls make sense if `function_data` begins at these bytes.
bool xp_go_table_fits(const xp_go_table *table, xp_cursor function_data);

// Functions are in the order of their addresses. Both are false if there is none.
bool xp_go_function_number(const xp_go_table *table, uint32_t number, xp_go_function *function);
bool xp_go_function_at(const xp_go_table *table, uint64_t address, xp_go_function *function);

// How far the stack pointer has moved down since the function's entry; negative if unknown.
int32_t xp_go_frame_size(const xp_go_table *table, const xp_go_function *function,
                         uint64_t address);
// The source position, innermost inlined function first. Returns the count.
size_t xp_go_find_source(const xp_go_table *table, uint64_t address, xp_source_frame *frames,
                         size_t capacity);
