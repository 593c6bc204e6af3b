#pragma once
// Reads one row of a column, whichever way the column is stored. Rows count from 0 here.

#include <math.h>

#include "xperf/table.h"

// A column with no arrays has no values.
static inline xp_label xp_column_label(const xp_column *column, size_t row) {
    if (column->ids)
        return column->labels->items[column->ids[row]];
    if (!column->numbers || isnan(column->numbers[row]))
        return (xp_label){.kind = XP_LABEL_MISSING};
    if (column->exact && column->exact[row]) {
        xp_label_kind kind = column->numbers[row] < 0 ? XP_LABEL_NEGATIVE : XP_LABEL_UNSIGNED;
        return (xp_label){.kind = kind, .bits = column->exact[row]};
    }
    return (xp_label){.kind = XP_LABEL_NUMBER, .number = column->numbers[row]};
}

static inline bool xp_column_has_value(const xp_column *column, size_t row) {
    return column->ids ? column->ids[row] != 0 : !isnan(column->numbers[row]);
}

static inline bool xp_label_is_text(xp_label label) {
    return label.kind == XP_LABEL_TEXT || label.kind == XP_LABEL_LITERAL;
}

static inline bool xp_label_is_exact(xp_label label) {
    return label.kind == XP_LABEL_UNSIGNED || label.kind == XP_LABEL_NEGATIVE;
}

// The nearest double, for a label that is neither text nor missing.
static inline double xp_label_number(xp_label label) {
    if (label.kind == XP_LABEL_NUMBER)
        return label.number;
    return label.kind == XP_LABEL_NEGATIVE ? (double)(int64_t)label.bits : (double)label.bits;
}
