#pragma once
// Prints the rows of a column table. A format says what goes around the cells and how they are
// escaped, and these functions do the work for each row and byte. Rows count from 0 here, and a
// range of them leaves out its `end`.
#include "xperf/cell_text.h"
#include "xperf/table.h"

// A column, and how its cells are written.
typedef struct xp_field xp_field;
struct xp_field {
    xp_column column; // with no arrays, every value is missing
    xp_number_style style;
    int digits;
    bool is_signed;      // a number above 0 gets a plus sign
    const char *suffix;  // goes after a number
    const char *missing; // the text where there is no value
    xp_field *lead;      // NULL, or the field whose text goes in front
    xp_field *otherwise; // NULL, or the field that stands in where there is no value

    // For xp_render_rows.
    const char *separator; // comes first, unless this is the first field of the row
    const char *before;    // comes next
    bool is_optional;      // where there is no value, those are left out too
    // Every cell is escaped as text. Otherwise numbers and literals are written as they are, and
    // an infinity counts as missing.
    bool is_for_people;

    // For xp_render_aligned.
    uint32_t width;
    bool is_right_aligned, is_share;

    // The latest number and its text, since sorted rows repeat their numbers.
    double known_number;
    uint32_t known_size;
    char known_text[44];
};

// A cell as inert text.
void xp_render_cell(xp_output *output, xp_field *field, uint32_t row);
// Raises each field's `width` to the terminal columns that its cells take in these rows.
void xp_render_measure(xp_field *fields, uint32_t field_count, uint32_t first, uint32_t end);

typedef struct xp_row_pattern {
    xp_field *fields;
    uint32_t field_count;
    xp_escape escape;
    const char *separator;      // what the escape keeps out of a field
    const char *start, *finish; // of each row
    const char *between;        // comes before each row after `opening_row`
    uint32_t opening_row;
} xp_row_pattern;

void xp_render_rows(xp_output *output, const xp_row_pattern *pattern, uint32_t first, uint32_t end);

typedef struct xp_alignment {
    xp_field *fields;
    uint32_t field_count, gap;
    bool cuts;   // a cell that is wider than its field ends in an ellipsis
    bool paints; // large shares are coloured
    bool is_bold;
} xp_alignment;

// Pads each cell to the width of its field. A line has no blanks at its end.
void xp_render_aligned(xp_output *output, const xp_alignment *alignment, uint32_t first,
                       uint32_t end);
