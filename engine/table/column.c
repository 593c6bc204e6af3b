// Makes columns: from the rows of another column, and from a hist.
#include "hist/rows.h"
#include "table/cell.h"

// Up to here a double holds every integer.
static const uint64_t largest_plain = 1ULL << 53;

void xp_column_pick(const xp_column *column, const uint32_t *rows, uint32_t count,
                    xp_column *picked) {
    if (column->ids)
        for (uint32_t i = 0; i < count; i++)
            picked->ids[i] = rows[i] ? column->ids[rows[i] - 1] : 0;
    if (column->numbers)
        for (uint32_t i = 0; i < count; i++)
            picked->numbers[i] = rows[i] ? column->numbers[rows[i] - 1] : NAN;
    if (column->exact)
        for (uint32_t i = 0; i < count; i++)
            picked->exact[i] = rows[i] ? column->exact[rows[i] - 1] : 0;
}

bool xp_column_has_values(const xp_column *column, uint32_t count) {
    for (uint32_t row = 0; row < count; row++)
        if (xp_column_has_value(column, row))
            return true;
    return false;
}

// Returns whether the integer needs `exact`.
static bool set_unsigned(xp_column *column, uint32_t row, uint64_t integer) {
    column->numbers[row] = (double)integer;
    if (column->exact && integer > largest_plain)
        column->exact[row] = integer;
    return integer > largest_plain;
}

bool xp_column_of_hist_key(const xp_hist *hist, uint32_t key, xp_column *column) {
    bool needs_exact = false;
    for (uint32_t row = 0; row < hist->count; row++) {
        uint64_t value = xp_hist_keys(hist, row)[key];
        if (column->ids)
            column->ids[row] = value;
        else
            needs_exact |= set_unsigned(column, row, value);
    }
    return needs_exact;
}

bool xp_column_of_hist_field(const xp_hist *hist, uint32_t field, xp_column *column) {
    bool needs_exact = false;
    for (uint32_t row = 0; row < hist->count; row++) {
        xp_cell cell = xp_hist_cells(hist, row)[field];
        if (cell.rest == 0)
            needs_exact |= set_unsigned(column, row, cell.whole);
        else
            column->numbers[row] = (double)cell.whole + cell.rest;
    }
    return needs_exact;
}
