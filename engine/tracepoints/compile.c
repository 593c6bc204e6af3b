// Turns the parser's tree and the format string into a program.
#include <ctype.h>

#include "base/memory.h"
#include "base/output.h"
#include "tracepoints/program.h"
#include "xperf/text.h"

enum { DEEPEST_TREE = 200, WIDEST_CONVERSION = 4096, MOST_CRASHES = 3 };

// Literal text may hold tabs and line breaks, as the kernel's own formats do, but no other control.
static const char *copy_inert(xp_arena *arena, const char *text, size_t size) {
    XP_CLEANUP(xp_output_deinit) xp_output inert = {.fd = -1};
    for (size_t start = 0, end; start <= size; start = end + 1) {
        for (end = start; end < size && text[end] != '\t' && text[end] != '\n';)
            end++;
        xp_text_put_inert(&inert, text + start, end - start);
        xp_put_char(&inert, end < size ? text[end] : '\0');
    }
    return xp_arena_copy(arena, inert.bytes, inert.size);
}

static bool is_well_formed(const xp_print_node *node) {
    static const struct {
        uint8_t children;
        bool field;
    } needs[XP_NODE_KINDS] = {
        [XP_NODE_FIELD] = {0, true},   [XP_NODE_LENGTH] = {0, true},
        [XP_NODE_ELEMENT] = {1, true}, [XP_NODE_CAST] = {1, false},
        [XP_NODE_CHOICE] = {3, false}, [XP_NODE_OPERATOR] = {2, false},
        [XP_NODE_FLAGS] = {1, false},  [XP_NODE_SYMBOLIC] = {1, false},
        [XP_NODE_HEX] = {1, true},     [XP_NODE_ARRAY] = {2, true},
        [XP_NODE_BITMASK] = {0, true}, [XP_NODE_CPUMASK] = {0, true},
    };
    return node->kind < XP_NODE_KINDS && node->child_count >= needs[node->kind].children &&
           (node->field || !needs[node->kind].field);
}

// `args[2]` is as good as a field of its own.
static void fold_element(xp_arena *arena, xp_print_node *node) {
    if (node->kind != XP_NODE_ELEMENT || !node->field || node->field->placement != XP_TRACE_FIXED ||
        node->children->kind != XP_NODE_CONSTANT || node->children->number > UINT16_MAX)
        return;
    xp_trace_field *element = xp_arena_alloc(arena, sizeof *element);
    *element = *node->field;
    element->kind = XP_TRACE_NUMBER;
    element->size = element->element_size;
    element->offset += node->children->number * element->size;
    *node = (xp_print_node){.kind = XP_NODE_FIELD, .field = element, .text = ""};
}

static void fold_constants(xp_print_node *node) {
    if (node->kind != XP_NODE_OPERATOR && node->kind != XP_NODE_CAST)
        return;
    for (uint32_t i = 0; i < node->child_count; i++)
        if (node->children[i].kind != XP_NODE_CONSTANT)
            return;
    uint64_t value = xp_print_evaluate(NULL, node);
    *node = (xp_print_node){.kind = XP_NODE_CONSTANT, .number = value, .text = ""};
}

static bool read_node(xp_trace_format *format, xp_cursor *tree, xp_print_node *node, int depth) {
    xp_arena *arena = &format->owner->arena;
    node->kind = xp_cursor_u8(tree);
    node->number = xp_cursor_u64(tree);
    node->child_count = xp_cursor_u32(tree);
    const char *field = xp_cursor_string(tree), *text = xp_cursor_string(tree);
    node->field = *field ? xp_tracepoint_field(&format->tracepoint, field) : NULL;
    node->text = *text ? copy_inert(arena, text, strlen(text)) : "";
    if (tree->overrun || depth > DEEPEST_TREE || node->child_count > xp_cursor_left(tree) ||
        !is_well_formed(node))
        return false;
    xp_print_node *children = xp_arena_alloc(arena, node->child_count * sizeof *children);
    node->children = children;
    for (uint32_t i = 0; i < node->child_count; i++)
        if (!read_node(format, tree, &children[i], depth + 1))
            return false;
    fold_constants(node);
    fold_element(arena, node);
    return true;
}

typedef struct compiler {
    const char *at;
    const xp_print_node *argument, *last_argument;
    bool lacks_argument;
} compiler;

static const xp_print_node *next_argument(compiler *state) {
    state->lacks_argument |= state->argument == state->last_argument;
    return state->lacks_argument ? NULL : state->argument++;
}

// Up to the next conversion.
static void read_literal(compiler *state, xp_arena *arena, xp_print_step *step) {
    XP_CLEANUP(xp_output_deinit) xp_output text = {.fd = -1};
    for (const char *at; *(at = state->at) && (at[0] != '%' || at[1] == '%'); state->at++) {
        // \x is what was made inert, and stays.
        if (at[0] == '%' || (at[0] == '\\' && at[1] && at[1] != 'x')) {
            state->at++;
            xp_put_char(&text, at[1] == 'n' ? '\n' : at[1] == 't' ? '\t' : at[1]);
        } else {
            xp_put_char(&text, *at);
        }
    }
    step->literal_size = text.size;
    xp_put_repeated(&text, '\0', XP_SHORT_LITERAL);
    step->literal = xp_arena_copy(arena, text.bytes, text.size);
}

static int read_amount(compiler *state, xp_print_step *step, bool is_precision) {
    if (*state->at == '*') {
        state->at++;
        step->star = next_argument(state);
        step->star_is_precision = is_precision;
        return 0;
    }
    int amount = 0;
    for (; isdigit((unsigned char)*state->at); state->at++)
        amount = amount < WIDEST_CONVERSION ? amount * 10 + (*state->at - '0') : amount;
    return amount;
}

static void read_conversion(compiler *state, xp_print_step *step) {
    for (state->at++; *state->at && strchr("-0#+ ", *state->at); state->at++) {
        step->left |= *state->at == '-';
        step->zeros |= *state->at == '0';
        step->alternate |= *state->at == '#';
    }
    step->width = read_amount(state, step, false);
    step->precision = -1;
    if (*state->at == '.') {
        state->at++;
        step->precision = read_amount(state, step, true);
    }
    step->size = 4;
    for (; *state->at && strchr("hlLzZjt", *state->at); state->at++)
        step->size = *state->at != 'h' ? 8 : step->size == 2 ? 1 : 2;
    if (!*state->at)
        return;
    step->conversion = *state->at++;
    step->value = next_argument(state);
    // As in the kernel, every letter and digit after %p belongs to it.
    for (size_t i = 0; step->conversion == 'p' && isalnum((unsigned char)*state->at); state->at++)
        if (i < sizeof step->extension - 1)
            step->extension[i++] = *state->at;
}

static bool read_steps(xp_arena *arena, const xp_print_node *root, xp_print_program *program) {
    size_t most = 1;
    for (const char *at = root->text; *at; at++)
        most += *at == '%';
    xp_print_step *steps = xp_arena_alloc(arena, most * sizeof *steps);
    program->steps = steps;
    compiler state = {root->text, root->children, root->children + root->child_count, false};
    while (*state.at) {
        xp_print_step *step = &steps[program->step_count++];
        read_literal(&state, arena, step);
        if (*state.at)
            read_conversion(&state, step);
    }
    return !state.lacks_argument;
}

const xp_print_program *xp_print_compile(xp_trace_format *format) {
    xp_tracepoints *owner = format->owner;
    xp_print_program *program = xp_arena_alloc(&owner->arena, sizeof *program);
    program->failed = true;
    XP_CLEANUP(xp_output_deinit) xp_output bytes = {.fd = -1};
    // A file full of formats that hang the parser must not cost the time limit for each.
    if (owner->parser_crashes >= MOST_CRASHES || !xp_print_parse(format, &bytes)) {
        owner->parser_crashes++;
    } else if (bytes.size) {
        xp_cursor tree = xp_cursor_over(bytes.bytes, bytes.size, false);
        xp_print_node root;
        program->failed =
            !read_node(format, &tree, &root, 0) || !read_steps(&owner->arena, &root, program);
    }
    return program;
}
