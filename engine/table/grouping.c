// Sorts rows into groups with equal keys, and lists rows by their groups: gathered, limited or
// paired for a join.
#include <string.h>

#include "base/index.h"
#include "base/memory.h"
#include "table/cell.h"

// Two rows have the same value if they have the same word, and both or neither are exact.
static inline uint64_t word_at(const xp_column *column, uint32_t row) {
    if (column->ids)
        return column->ids[row];
    if (column->exact && column->exact[row])
        return column->exact[row];
    double number = isnan(column->numbers[row]) ? NAN : column->numbers[row] + 0.0; // -0 is 0
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static inline bool have_same_value(const xp_column *column, uint32_t row, uint32_t other) {
    if (column->exact && (column->exact[row] || column->exact[other]) &&
        column->numbers[row] != column->numbers[other])
        return false;
    return word_at(column, row) == word_at(column, other);
}

// How long an array indexed by the column's ids would be; 0 where that does not pay.
static size_t id_range(const xp_column *column, uint32_t count) {
    uint32_t most = 0;
    for (uint32_t row = 0; column->ids && row < count; row++)
        most = column->ids[row] > most ? column->ids[row] : most;
    return column->ids && most <= 4ULL * count ? most + 1ULL : 0;
}

typedef struct splitting {
    const xp_column *column;
    uint32_t count;
    uint32_t *firsts, *parents; // by new group, from index 0; the parent is the group before
    xp_index index;
} splitting;

static uint32_t add_group(splitting *self, uint32_t row, uint32_t parent) {
    self->firsts[self->count] = row + 1;
    self->parents[self->count] = parent;
    return ++self->count;
}

static uint32_t hashed_group(splitting *self, uint32_t row, uint32_t parent) {
    uint64_t hash = xp_hash_mix(xp_hash_mix(0, parent), word_at(self->column, row));
    uint32_t at;
    for (xp_probe probe = xp_index_probe(&self->index, hash); xp_probe_next(&probe, &at);)
        if (self->parents[at] == parent && have_same_value(self->column, row, self->firsts[at] - 1))
            return at + 1;
    xp_index_insert(&self->index, hash, self->count);
    return add_group(self, row, parent);
}

uint32_t xp_column_group(const xp_column *column, uint32_t count, uint32_t *groups,
                         uint32_t *firsts) {
    // An id nearly always decides the group, so the first group with each id takes no hashing.
    size_t range = id_range(column, count);
    XP_AUTOFREE uint32_t *group_by_id = xp_alloc(range, sizeof *group_by_id);
    XP_AUTOFREE uint32_t *parents = xp_alloc(count, sizeof *parents);
    splitting self = {.column = column, .firsts = firsts, .parents = parents};
    for (uint32_t row = 0; row < count; row++) {
        uint32_t parent = groups[row];
        uint32_t *first = range ? &group_by_id[column->ids[row]] : NULL;
        if (first && !*first)
            *first = add_group(&self, row, parent);
        if (first && parents[*first - 1] == parent)
            groups[row] = *first;
        else
            groups[row] = hashed_group(&self, row, parent);
    }
    xp_index_deinit(&self.index);
    return self.count;
}

void xp_grouping_gather(const xp_grouping *grouping, uint32_t *rows, uint32_t *ends) {
    memset(ends, 0, (grouping->group_count + 1ULL) * sizeof *ends);
    for (uint32_t row = 0; row < grouping->row_count; row++)
        ends[grouping->groups[row]]++;
    // Each entry becomes the start of its group, and then moves to the end as the group fills.
    for (uint32_t group = 1, start = 0; group <= grouping->group_count; group++) {
        uint32_t size = ends[group];
        ends[group] = start;
        start += size;
    }
    for (uint32_t row = 0; row < grouping->row_count; row++)
        rows[ends[grouping->groups[row]]++] = row + 1;
}

uint32_t xp_grouping_limit(const xp_grouping *grouping, uint32_t limit, uint32_t *rows) {
    XP_AUTOFREE uint32_t *seen = xp_alloc(grouping->group_count + 1ULL, sizeof *seen);
    uint32_t count = 0;
    for (uint32_t row = 0; row < grouping->row_count; row++)
        if (seen[grouping->groups[row]]++ < limit)
            rows[count++] = row + 1;
    return count;
}

typedef struct pairs {
    uint64_t count;
    uint32_t *left_rows, *right_rows;
} pairs;

static void add_pair(pairs *self, uint32_t left, uint32_t right) {
    if (self->left_rows) {
        self->left_rows[self->count] = left;
        self->right_rows[self->count] = right;
    }
    self->count++;
}

uint64_t xp_grouping_join(const xp_grouping *grouping, uint32_t left_count, xp_join_kind kind,
                          uint32_t *left_rows, uint32_t *right_rows) {
    const xp_grouping right = {grouping->row_count - left_count, grouping->group_count,
                               grouping->groups + left_count};
    XP_AUTOFREE uint32_t *gathered = xp_alloc(right.row_count, sizeof *gathered);
    XP_AUTOFREE uint32_t *ends = xp_alloc(right.group_count + 1ULL, sizeof *ends);
    XP_AUTOFREE bool *is_on_left = xp_alloc(right.group_count + 1ULL, sizeof *is_on_left);
    xp_grouping_gather(&right, gathered, ends);
    pairs found = {0, left_rows, right_rows};
    for (uint32_t row = 0; row < left_count; row++) {
        uint32_t group = grouping->groups[row];
        is_on_left[group] = true;
        for (uint32_t at = ends[group - 1]; at < ends[group]; at++)
            add_pair(&found, row + 1, gathered[at]);
        if (ends[group - 1] == ends[group] && kind != XP_JOIN_INNER)
            add_pair(&found, row + 1, 0);
    }
    for (uint32_t row = 0; kind == XP_JOIN_FULL && row < right.row_count; row++)
        if (!is_on_left[right.groups[row]])
            add_pair(&found, 0, row + 1);
    return found.count;
}
