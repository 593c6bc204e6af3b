// Combines the values of each group of rows into one: a sum, a count, an extreme or a distribution.
#include "base/memory.h"
#include "table/cell.h"

// Integers are summed exactly. Other numbers are summed with their rounding errors added back.
typedef struct sum {
    __int128 integers;
    double others, lost;
    bool has_value;
} sum;

static __int128 exact_integer(xp_label label) {
    return label.kind == XP_LABEL_NEGATIVE ? (__int128)(int64_t)label.bits : label.bits;
}

static void add_to_sum(sum *self, xp_label label) {
    self->has_value = true;
    if (xp_label_is_exact(label)) {
        self->integers += exact_integer(label);
    } else if (fabs(label.number) <= 0x1p53 && label.number == (double)(int64_t)label.number) {
        self->integers += (int64_t)label.number;
    } else {
        double rounded = self->others + label.number;
        double taken = rounded - self->others;
        if (isfinite(rounded))
            self->lost += (self->others - (rounded - taken)) + (label.number - taken);
        self->others = rounded;
    }
}

static bool is_number(xp_label label) {
    return label.kind != XP_LABEL_MISSING && !xp_label_is_text(label);
}

static bool needs_exact(const sum *self) {
    const __int128 largest_plain = 1LL << 53;
    if (self->others != 0 || self->integers > UINT64_MAX || self->integers < INT64_MIN)
        return false;
    return self->integers > largest_plain || self->integers < -largest_plain;
}

bool xp_column_sum(const xp_column *column, const xp_grouping *grouping, xp_column *sums) {
    XP_AUTOFREE sum *running = xp_alloc(grouping->group_count, sizeof *running);
    for (uint32_t row = 0; row < grouping->row_count; row++) {
        xp_label label = xp_column_label(column, row);
        if (is_number(label))
            add_to_sum(&running[grouping->groups[row] - 1], label);
    }
    bool any_exact = false;
    for (uint32_t i = 0; i < grouping->group_count; i++) {
        const sum *own = &running[i];
        sums->numbers[i] = own->has_value ? (double)own->integers + own->others + own->lost : NAN;
        if (needs_exact(own) && sums->exact)
            sums->exact[i] = (uint64_t)own->integers;
        any_exact |= needs_exact(own);
    }
    return any_exact;
}

void xp_column_count(const xp_column *column, const xp_grouping *grouping, double *counts) {
    for (uint32_t i = 0; i < grouping->group_count; i++)
        counts[i] = 0;
    for (uint32_t row = 0; row < grouping->row_count; row++)
        counts[grouping->groups[row] - 1] += !column || xp_column_has_value(column, row);
}

static bool is_less(xp_label a, xp_label b) {
    if (xp_label_is_exact(a) && xp_label_is_exact(b))
        return exact_integer(a) < exact_integer(b);
    return xp_label_number(a) < xp_label_number(b);
}

void xp_column_extremes(const xp_column *column, const xp_grouping *grouping, bool greatest,
                        uint32_t *rows) {
    for (uint32_t i = 0; i < grouping->group_count; i++)
        rows[i] = 0;
    for (uint32_t row = 0; row < grouping->row_count; row++) {
        xp_label label = xp_column_label(column, row);
        if (!is_number(label))
            continue;
        uint32_t *best = &rows[grouping->groups[row] - 1];
        xp_label known = *best ? xp_column_label(column, *best - 1) : label;
        if (!*best || (greatest ? is_less(known, label) : is_less(label, known)))
            *best = row + 1;
    }
}

void xp_column_distribute(const xp_column *column, const xp_grouping *grouping,
                          xp_stats *const *distributions) {
    for (uint32_t row = 0; row < grouping->row_count; row++) {
        xp_label label = xp_column_label(column, row);
        if (is_number(label))
            xp_stats_add(distributions[grouping->groups[row] - 1], xp_label_number(label));
    }
}
