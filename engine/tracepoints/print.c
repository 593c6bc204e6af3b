// Runs a compiled print format on a payload.
#include <ctype.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/output.h"
#include "tracepoints/program.h"
#include "xperf/text.h"

enum { WIDEST_STAR = 1 << 16 };

static void put_hex(xp_output *output, uint64_t value) {
    xp_put(output, "0x", 2);
    xp_put_number(output, value, 16, 0, ' ');
}

static inline void put_padded(xp_output *output, const xp_print_step *step, const char *text,
                              size_t size, bool is_inert) {
    if (step->precision >= 0 && size > (size_t)step->precision)
        size = step->precision;
    xp_put_repeated(output, ' ', step->left ? 0 : step->width - (long)size);
    if (is_inert)
        xp_put(output, text, size);
    else
        xp_text_put_inert(output, text, size);
    xp_put_repeated(output, ' ', step->left ? step->width - (long)size : 0);
}

static void put_constant(xp_output *output, const xp_print_step *step, const xp_print_node *node) {
    put_padded(output, step, node->text, strlen(node->text), true);
}

// Whatever the quick cases of put_integer leave.
static void put_with_printf(xp_output *output, const xp_print_step *step, uint64_t value) {
    char format[16];
    snprintf(format, sizeof format, "%%%s%s%s*.*ll%c", step->left ? "-" : "",
             step->zeros ? "0" : "", step->alternate ? "#" : "", step->conversion);
    xp_put_format(output, format, step->width, step->precision, (unsigned long long)value);
}

static void put_integer(xp_output *output, const xp_print_step *step, uint64_t value) {
    char conversion = step->conversion, pad = step->zeros ? '0' : ' ';
    bool is_signed = conversion == 'd' || conversion == 'i';
    value = is_signed ? (uint64_t)xp_trace_extend_sign(value, step->size)
                      : value & UINT64_MAX >> (64 - 8 * step->size);
    bool negative = is_signed && (int64_t)value < 0;
    if (step->left || step->alternate || step->precision >= 0 || conversion == 'o' ||
        conversion == 'X' || (negative && step->width)) {
        put_with_printf(output, step, value);
    } else if (conversion == 'x') {
        xp_put_number(output, value, 16, step->width, pad);
    } else {
        if (negative)
            xp_put_char(output, '-');
        xp_put_number(output, negative ? -value : value, 10, step->width, pad);
    }
}

static void put_flags(const xp_print_run *run, const xp_print_step *step,
                      const xp_print_node *node) {
    uint64_t rest = xp_print_evaluate(run, node->children);
    const char *separator = "";
    for (const xp_print_node *flag = node->children + 1; flag < node->children + node->child_count;
         flag++) {
        // perf takes a flag whose value it could not work out for the name of "none left".
        if (!rest && (int64_t)flag->number < 0) {
            put_constant(run->output, step, flag);
            return;
        }
        if ((int64_t)flag->number > 0 && (rest & flag->number) == flag->number) {
            xp_put_string(run->output, separator);
            put_constant(run->output, step, flag);
            separator = node->text;
            rest &= ~flag->number;
        }
    }
    if (rest) {
        xp_put_string(run->output, separator);
        put_hex(run->output, rest);
    }
}

static void put_symbolic(const xp_print_run *run, const xp_print_step *step,
                         const xp_print_node *node) {
    uint64_t value = xp_print_evaluate(run, node->children);
    for (uint32_t i = 1; i < node->child_count; i++)
        if (node->children[i].number == value) {
            put_constant(run->output, step, &node->children[i]);
            return;
        }
    put_hex(run->output, value);
}

static void put_field_text(const xp_print_run *run, const xp_print_step *step,
                           const xp_trace_field *field) {
    if (field->kind == XP_TRACE_NUMBER && field->size == run->owner->long_size) {
        uint64_t address = xp_trace_read(run->payload, field->offset, field->size);
        xp_map_entry *known = xp_map_find(&run->owner->kernel_strings, address);
        if (known)
            xp_text_put_inert(run->output, known->pointer, strlen(known->pointer));
        else
            xp_put_number(run->output, address, 16, 0, ' ');
        return;
    }
    xp_cursor span = xp_trace_field_span(field, run->payload);
    const char *text = (const char *)span.at;
    put_padded(run->output, step, text, strnlen(text, xp_cursor_left(&span)), false);
}

static void put_array(const xp_print_run *run, const xp_print_node *node) {
    xp_cursor span = xp_trace_field_span(node->field, run->payload);
    uint64_t count = xp_print_evaluate(run, node->children);
    uint64_t size = xp_print_evaluate(run, node->children + 1);
    xp_put_char(run->output, '{');
    for (uint64_t i = 0; size && i < count && i < xp_cursor_left(&span) / size; i++) {
        xp_put_repeated(run->output, ',', i > 0);
        put_hex(run->output, xp_trace_read(span, i * size, size));
    }
    xp_put_char(run->output, '}');
}

static void put_text(const xp_print_run *run, const xp_print_step *step,
                     const xp_print_node *node) {
    switch (node->kind) {
    case XP_NODE_CONSTANT:
        put_constant(run->output, step, node);
        break;
    case XP_NODE_FIELD:
        put_field_text(run, step, node->field);
        break;
    case XP_NODE_CHOICE:
        put_text(run, step, &node->children[xp_print_evaluate(run, node->children) ? 1 : 2]);
        break;
    case XP_NODE_FLAGS:
        put_flags(run, step, node);
        break;
    case XP_NODE_SYMBOLIC:
        put_symbolic(run, step, node);
        break;
    case XP_NODE_HEX:
        xp_print_hex(run->output, xp_trace_field_span(node->field, run->payload),
                     xp_print_evaluate(run, node->children), node->text);
        break;
    case XP_NODE_ARRAY:
        put_array(run, node);
        break;
    case XP_NODE_BITMASK:
        xp_print_bitmask(run->output, xp_trace_field_span(node->field, run->payload));
        break;
    case XP_NODE_CPUMASK:
        xp_print_cpumask(run->output, xp_trace_field_span(node->field, run->payload),
                         run->owner->long_size);
        break;
    default:
        break;
    }
}

static void put_pointer(const xp_print_run *run, const xp_print_step *step) {
    char extension = step->extension[0];
    if (extension && xp_print_bytes_extension(run, step))
        return;
    uint64_t address = xp_print_evaluate(run, step->value), start = 0;
    bool is_code = extension && strchr("sSfF", extension);
    const char *name =
        is_code && run->finder ? run->finder->find(run->finder->context, address, &start) : NULL;
    if (name) {
        xp_text_put_inert(run->output, name, strlen(name));
        if (isupper((unsigned char)extension)) {
            xp_put_char(run->output, '+');
            put_hex(run->output, address - start);
        }
    } else if (address || is_code) {
        put_hex(run->output, address);
    } else {
        xp_put_string(run->output, "(nil)");
    }
}

// The parser keeps a character constant as text.
static void put_character(const xp_print_run *run, const xp_print_step *step) {
    const xp_print_node *node = step->value;
    while (node->kind == XP_NODE_CHOICE)
        node = &node->children[xp_print_evaluate(run, node->children) ? 1 : 2];
    bool is_quoted = node->kind == XP_NODE_CONSTANT && !node->number && strlen(node->text) == 1;
    char character = is_quoted ? node->text[0] : (char)xp_print_evaluate(run, node);
    put_padded(run->output, step, &character, character != '\0', false);
}

static inline void put_literal(xp_output *output, const xp_print_step *step) {
    if (step->literal_size > XP_SHORT_LITERAL) {
        xp_put(output, step->literal, step->literal_size);
        return;
    }
    memcpy(xp_output_room(output, XP_SHORT_LITERAL), step->literal, XP_SHORT_LITERAL);
    output->size += step->literal_size;
}

// Most arguments are plain fields.
static inline uint64_t value_of(const xp_print_run *run, const xp_print_node *node) {
    return node->kind == XP_NODE_FIELD
               ? xp_trace_read(run->payload, node->field->offset, node->field->size)
               : xp_print_evaluate(run, node);
}

static void convert(const xp_print_run *run, const xp_print_step *step) {
    xp_print_step sized;
    if (step->star) {
        uint32_t amount = xp_print_evaluate(run, step->star);
        sized = *step;
        *(step->star_is_precision ? &sized.precision : &sized.width) =
            amount < WIDEST_STAR ? (int)amount : -1;
        step = &sized;
    }
    switch (step->conversion) {
    case 'd':
    case 'i':
    case 'u':
    case 'x':
    case 'X':
    case 'o':
        put_integer(run->output, step, value_of(run, step->value));
        break;
    case 's':
        put_text(run, step, step->value);
        break;
    case 'p':
        put_pointer(run, step);
        break;
    case 'c':
        put_character(run, step);
        break;
    default:
        break;
    }
}

static const xp_print_program *program_of(const xp_tracepoint *tracepoint) {
    xp_trace_format *format = (xp_trace_format *)tracepoint;
    if (!format->program)
        format->program = xp_print_compile(format);
    return format->program;
}

static xp_print_run start_run(const xp_tracepoint *tracepoint, const void *raw, size_t size,
                              const xp_function_finder *finder, xp_output *output) {
    const xp_tracepoints *owner = ((const xp_trace_format *)tracepoint)->owner;
    return (xp_print_run){owner, xp_cursor_over(raw, size, owner->swap), finder, output};
}

void xp_tracepoint_print(const xp_tracepoint *tracepoint, const void *raw, size_t size,
                         const xp_function_finder *finder, xp_output *output) {
    if (tracepoint->is_fetched) {
        xp_trace_print_fetched(tracepoint, raw, size, output);
        return;
    }
    const xp_print_program *program = program_of(tracepoint);
    xp_print_run run = start_run(tracepoint, raw, size, finder, output);
    if (program->failed) {
        xp_put_string(output, "[FAILED TO PARSE]");
        xp_print_raw_fields(&run, tracepoint);
        return;
    }
    for (size_t i = 0; i < program->step_count; i++) {
        put_literal(output, &program->steps[i]);
        convert(&run, &program->steps[i]);
    }
}

enum { USES_FIELD = 1, USES_NAMES = 2, USES_OTHER_FIELD = 4 };

static unsigned uses_of(const xp_print_node *node, const xp_trace_field *field) {
    unsigned uses = !node->field ? 0 : node->field == field ? USES_FIELD : USES_OTHER_FIELD;
    if (node->kind == XP_NODE_FLAGS || node->kind == XP_NODE_SYMBOLIC)
        uses |= USES_NAMES;
    for (uint32_t i = 0; i < node->child_count; i++)
        uses |= uses_of(&node->children[i], field);
    return uses;
}

// The largest expression that names the field's values and depends on nothing else.
static const xp_print_node *find_namer(const xp_print_node *node, const xp_trace_field *field) {
    if (!node || uses_of(node, field) == (USES_FIELD | USES_NAMES))
        return node;
    if (node->kind != XP_NODE_CHOICE)
        return NULL;
    const xp_print_node *found = find_namer(node->children + 1, field);
    return found ? found : find_namer(node->children + 2, field);
}

bool xp_tracepoint_print_value(const xp_tracepoint *tracepoint, const xp_trace_field *field,
                               uint64_t value, xp_output *output) {
    const xp_print_program *program = program_of(tracepoint);
    const xp_print_node *namer = NULL;
    for (size_t i = 0; !program->failed && !namer && i < program->step_count; i++)
        if (program->steps[i].conversion == 's')
            namer = find_namer(program->steps[i].value, field);
    if (!namer || field->kind != XP_TRACE_NUMBER)
        return false;
    XP_AUTOFREE uint8_t *payload = xp_alloc(field->offset + field->size, 1);
    bool big_endian = xp_trace_is_big_endian(field->swap);
    for (uint32_t i = 0; i < field->size; i++)
        payload[field->offset + (big_endian ? field->size - 1 - i : i)] = value >> 8 * i;
    xp_print_run run = start_run(tracepoint, payload, field->offset + field->size, NULL, output);
    put_text(&run, &(xp_print_step){.precision = -1}, namer);
    return true;
}
