#pragma once
// A print format, compiled: literal text and conversions, each with a tree for its argument.

#include "tracepoints/format.h"

typedef enum xp_node_kind {
    XP_NODE_CONSTANT, // `number`, and `text` for %s
    XP_NODE_FIELD,    // a field's value, or its bytes
    XP_NODE_LENGTH,   // of a field of varying length
    XP_NODE_ELEMENT,  // field[child]
    XP_NODE_CAST,     // child & number
    XP_NODE_CHOICE,   // child ? child : child
    XP_NODE_OPERATOR, // child op child; `number` is the operator's one or two characters
    XP_NODE_FLAGS,    // a child, then a constant for each flag; `text` goes between them
    XP_NODE_SYMBOLIC, // a child, then a constant for each name
    XP_NODE_HEX,      // child bytes of a field; `text` goes between them
    XP_NODE_ARRAY,    // child elements of a field, each of child bytes
    XP_NODE_BITMASK,
    XP_NODE_CPUMASK,
    XP_NODE_FORMAT, // the root: the format string in `text`, and a child for each argument
    XP_NODE_KINDS,
} xp_node_kind;

typedef struct xp_print_node {
    xp_node_kind kind;
    uint32_t child_count;
    const struct xp_print_node *children;
    const xp_trace_field *field;
    uint64_t number;
    const char *text;
} xp_print_node;

// Every literal is padded to at least this, so that most are copied with one instruction.
enum { XP_SHORT_LITERAL = 16 };

typedef struct xp_print_step {
    const char *literal; // comes before the conversion
    size_t literal_size;
    char conversion;   // printf's letter; 0 if there is none
    char extension[8]; // the letters after %p
    bool left, zeros, alternate;
    int width, precision; // -1 for no precision
    unsigned size;        // of a number, in bytes
    const xp_print_node *value;
    const xp_print_node *star; // the argument of a '*'
    bool star_is_precision;
} xp_print_step;

typedef struct xp_print_program {
    bool failed; // the print format uses kernel code, or is damaged
    const xp_print_step *steps;
    size_t step_count;
} xp_print_program;

// What one evaluation looks at.
typedef struct xp_print_run {
    const xp_tracepoints *owner;
    xp_cursor payload;
    const xp_function_finder *finder;
    xp_output *output;
} xp_print_run;

// Has libtraceevent parse a format, and appends the tree in prefix order: for each node its kind
// (u8), number (u64), count of children (u32), field name and text (both with a NUL).
// False if the parser crashed or hung.
bool xp_print_parse(const xp_trace_format *format, xp_output *tree);
const xp_print_program *xp_print_compile(xp_trace_format *format);

uint64_t xp_print_evaluate(const xp_print_run *run, const xp_print_node *node);
// The kernel's extensions of %p that look at a field's bytes. False if the step is not one.
bool xp_print_bytes_extension(const xp_print_run *run, const xp_print_step *step);
void xp_print_hex(xp_output *output, xp_cursor bytes, size_t count, const char *separator);
void xp_print_bitmask(xp_output *output, xp_cursor bytes);
void xp_print_cpumask(xp_output *output, xp_cursor bytes, unsigned long_size);
// Every field by name, for a format that could not be compiled.
void xp_print_raw_fields(const xp_print_run *run, const xp_tracepoint *tracepoint);
