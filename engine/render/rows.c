// Prints rows, either by a pattern of separators and escapes or aligned for a terminal.
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/output.h"
#include "render/numbers.h"
#include "table/cell.h"
#include "xperf/render.h"
#include "xperf/text.h"

enum { SHORT_CELL = 32 };

// A cell is put together here before it is measured or escaped.
static xp_output new_scratch(void) {
    xp_output scratch = {.fd = -1};
    xp_output_room(&scratch, 256);
    return scratch;
}

static void put_exact_integer(xp_output *scratch, const xp_field *field, xp_label label) {
    char digits[24];
    snprintf(digits, sizeof digits, label.kind == XP_LABEL_NEGATIVE ? "%" PRId64 : "%" PRIu64,
             label.bits);
    if (field->style == XP_STYLE_COUNT)
        xp_put_grouped(scratch, digits);
    else
        xp_put_string(scratch, digits);
}

static void put_number(xp_output *scratch, xp_field *field, double number) {
    if (field->known_size && field->known_number == number) {
        xp_put(scratch, field->known_text, field->known_size);
        return;
    }
    size_t start = scratch->size;
    xp_put_repeated(scratch, '+', field->is_signed && number > 0);
    xp_put_styled(scratch, number, field->style, field->digits);
    xp_put_string(scratch, field->suffix);
    size_t size = scratch->size - start;
    field->known_number = number;
    field->known_size = size <= sizeof field->known_text ? size : 0;
    memcpy(field->known_text, scratch->bytes + start, field->known_size);
}

// Adds a cell's text, not yet escaped, to `scratch`. Returns the label that it shows.
static xp_label compose(xp_output *scratch, xp_field *field, uint32_t row) {
    xp_label label = xp_column_label(&field->column, row);
    if (label.kind == XP_LABEL_MISSING && field->otherwise)
        return compose(scratch, field->otherwise, row);
    if (field->lead)
        compose(scratch, field->lead, row);
    if (label.kind == XP_LABEL_MISSING)
        xp_put_string(scratch, field->missing);
    else if (xp_label_is_text(label))
        xp_put(scratch, label.text, label.size);
    else if (xp_label_is_exact(label))
        put_exact_integer(scratch, field, label);
    else
        put_number(scratch, field, label.number);
    return label;
}

// Leaves just the cell in `scratch`, as inert text. Returns its width.
static size_t compose_inert(xp_output *scratch, xp_field *field, uint32_t row) {
    scratch->size = 0;
    compose(scratch, field, row);
    if (xp_text_is_plain(scratch->bytes, scratch->size))
        return scratch->size;
    xp_output inert = new_scratch();
    xp_text_put_inert(&inert, scratch->bytes, scratch->size);
    xp_output_deinit(scratch);
    *scratch = inert;
    size_t width = SIZE_MAX;
    xp_text_fit(scratch->bytes, scratch->size, &width);
    return width;
}

void xp_render_cell(xp_output *output, xp_field *field, uint32_t row) {
    XP_CLEANUP(xp_output_deinit) xp_output scratch = new_scratch();
    compose_inert(&scratch, field, row);
    xp_put(output, scratch.bytes, scratch.size);
}

// Sorted rows have their labels all over memory, so those of later rows are fetched early.
XP_PREFETCHING void fetch_ahead(const xp_field *fields, uint32_t count, uint32_t row,
                                uint32_t end) {
    enum { TEXT_AHEAD = 8, LABEL_AHEAD = 16 };
    for (uint32_t i = 0; end - row > LABEL_AHEAD && i < count; i++) {
        const xp_column *column = &fields[i].column;
        if (column->ids) {
            __builtin_prefetch(&column->labels->items[column->ids[row + LABEL_AHEAD]]);
            __builtin_prefetch(column->labels->items[column->ids[row + TEXT_AHEAD]].text);
        }
    }
}

void xp_render_measure(xp_field *fields, uint32_t field_count, uint32_t first, uint32_t end) {
    XP_CLEANUP(xp_output_deinit) xp_output scratch = new_scratch();
    for (uint32_t row = first; row < end; row++) {
        fetch_ahead(fields, field_count, row, end);
        for (xp_field *field = fields; field < fields + field_count; field++) {
            size_t width = compose_inert(&scratch, field, row);
            field->width = width > field->width ? width : field->width;
        }
    }
}

// Most of what goes around a cell is a byte or none.
static inline void put_brief(xp_output *output, const char *text) {
    if (text[0] && text[1])
        xp_put_string(output, text);
    else if (text[0])
        xp_put_char(output, text[0]);
}

// A field's latest cell, escaped. In sorted rows most cells are the same as the one above.
typedef struct written_cell {
    xp_output text;
    xp_label label;
} written_cell;

static void write_cell(written_cell *cell, const xp_row_pattern *pattern, xp_field *field,
                       uint32_t row, xp_output *scratch) {
    xp_label label = xp_column_label(&field->column, row);
    bool is_own = !field->lead && !field->otherwise;
    if (is_own && cell->text.bytes && label.kind == cell->label.kind &&
        label.bits == cell->label.bits)
        return;
    const char *text = label.text;
    size_t size = label.size;
    if (!is_own || !xp_label_is_text(label)) {
        scratch->size = 0;
        label = compose(scratch, field, row);
        text = scratch->bytes;
        size = scratch->size;
    }
    cell->label = label;
    cell->text.size = 0;
    bool is_text = label.kind == XP_LABEL_TEXT || field->lead ||
                   (label.kind == XP_LABEL_LITERAL && pattern->escape != XP_ESCAPE_JSON);
    xp_output_room(&cell->text, size + SHORT_CELL);
    if (field->is_for_people || is_text)
        xp_put_escaped(&cell->text, text, size, pattern->escape, pattern->separator);
    else if (label.kind == XP_LABEL_NUMBER && isinf(label.number))
        xp_put_string(&cell->text, field->missing);
    else
        xp_put(&cell->text, text, size);
}

static inline void put_cell(xp_output *output, const xp_output *cell) {
    if (cell->size > SHORT_CELL) {
        xp_put(output, cell->bytes, cell->size);
    } else { // a fixed size needs no call
        memcpy(xp_output_room(output, SHORT_CELL), cell->bytes, SHORT_CELL);
        output->size += cell->size;
    }
}

void xp_render_rows(xp_output *output, const xp_row_pattern *pattern, uint32_t first,
                    uint32_t end) {
    XP_CLEANUP(xp_output_deinit) xp_output scratch = new_scratch();
    XP_AUTOFREE written_cell *cells = xp_alloc(pattern->field_count, sizeof *cells);
    for (uint32_t i = 0; i < pattern->field_count; i++)
        xp_output_init(&cells[i].text, -1);
    for (uint32_t row = first; row < end && !output->error; row++) {
        fetch_ahead(pattern->fields, pattern->field_count, row, end);
        put_brief(output, row > pattern->opening_row ? pattern->between : "");
        put_brief(output, pattern->start);
        bool is_first = true;
        for (uint32_t i = 0; i < pattern->field_count; i++) {
            xp_field *field = &pattern->fields[i];
            write_cell(&cells[i], pattern, field, row, &scratch);
            if (cells[i].label.kind == XP_LABEL_MISSING && field->is_optional)
                continue;
            put_brief(output, is_first ? "" : field->separator);
            put_brief(output, field->before);
            put_cell(output, &cells[i].text);
            is_first = false;
        }
        put_brief(output, pattern->finish);
    }
    for (uint32_t i = 0; i < pattern->field_count; i++)
        xp_output_deinit(&cells[i].text);
}

// The escape code that a cell starts with, or NULL.
static const char *ink_of(const xp_alignment *alignment, const xp_field *field, uint32_t row) {
    if (!alignment->paints)
        return NULL;
    if (alignment->is_bold)
        return "\033[1m";
    const xp_field *own = field;
    while (own->otherwise)
        own = own->otherwise;
    xp_label label = xp_column_label(&own->column, row);
    if (!field->is_share || label.kind != XP_LABEL_NUMBER)
        return NULL;
    return label.number >= 5 ? "\033[31m" : fabs(label.number) >= 0.5 ? "\033[32m" : NULL;
}

// Returns the width that is left.
static size_t cut_to(xp_output *cell, size_t width) {
    size_t kept = width - 1;
    cell->size = xp_text_fit(cell->bytes, cell->size, &kept);
    xp_put_string(cell, "…");
    return kept + 1;
}

void xp_render_aligned(xp_output *output, const xp_alignment *alignment, uint32_t first,
                       uint32_t end) {
    XP_CLEANUP(xp_output_deinit) xp_output cell = new_scratch();
    for (uint32_t row = first; row < end && !output->error; row++) {
        fetch_ahead(alignment->fields, alignment->field_count, row, end);
        long blanks = 0; // written only when more text follows
        for (uint32_t i = 0; i < alignment->field_count; i++) {
            xp_field *field = &alignment->fields[i];
            size_t width = compose_inert(&cell, field, row);
            if (alignment->cuts && width > field->width)
                width = cut_to(&cell, field->width);
            long padding = width < field->width ? field->width - width : 0;
            blanks += field->is_right_aligned ? padding : 0;
            if (cell.size) {
                const char *ink = ink_of(alignment, field, row);
                xp_put_repeated(output, ' ', blanks);
                put_brief(output, ink ? ink : "");
                xp_put(output, cell.bytes, cell.size);
                put_brief(output, ink ? "\033[0m" : "");
                blanks = 0;
            }
            blanks += alignment->gap + (field->is_right_aligned ? 0 : padding);
        }
        xp_put_char(output, '\n');
    }
}
