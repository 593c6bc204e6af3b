#pragma once
// The column table. A table is some columns of the same length, and these functions do the work
// that touches each row: grouping, summing, ordering, joining and picking. They never change a
// column, and write their results into arrays that the caller owns, so tables share columns freely.
// lua/xperf/table gives the columns their names.
//
// A list of rows is an array of uint32_t that counts rows from 1, where 0 stands for no row. Groups
// and ids count from 1 in the same way.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/hist.h"

typedef enum xp_label_kind {
    XP_LABEL_MISSING,
    XP_LABEL_TEXT,
    XP_LABEL_LITERAL, // text that is already JSON: true, false, a list or an object
    XP_LABEL_NUMBER,
    XP_LABEL_UNSIGNED, // integers beyond 2^53
    XP_LABEL_NEGATIVE,
} xp_label_kind;

// What a value is sorted by and printed as.
typedef struct xp_label {
    xp_label_kind kind;
    uint32_t size; // of the text
    union {
        const char *text;
        double number;
        uint64_t bits;
    };
} xp_label;

// The labels of a dictionary's values, by id. That of id 0 is always missing.
typedef struct xp_labels {
    xp_label *items;
    uint32_t count;
} xp_labels;

xp_labels *xp_labels_new(uint32_t count);
void xp_labels_free(xp_labels *labels);
// Copies the text.
void xp_labels_set_text(xp_labels *labels, uint32_t id, xp_label_kind kind, const char *text,
                        size_t size);
void xp_labels_copy(xp_labels *labels, uint32_t id, const xp_labels *other, uint32_t other_id);
// Sets `firsts[id]` to the lowest id that has the same label. Returns how many ids are not that.
uint32_t xp_labels_find_repeats(const xp_labels *labels, uint32_t *firsts);

// A column has either numbers or ids.
typedef struct xp_column {
    double *numbers; // NaN is a missing value
    // NULL, or the bits of each integer beyond 2^53, which `numbers` rounds. Other rows have 0.
    uint64_t *exact;
    uint32_t *ids;           // into a dictionary of distinct values; 0 is a missing value
    const xp_labels *labels; // the dictionary's; only ordering and printing need them
} xp_column;

// `picked` has the same arrays as `column`, with room for `count`.
void xp_column_pick(const xp_column *column, const uint32_t *rows, uint32_t count,
                    xp_column *picked);
// Whether any row has a value.
bool xp_column_has_values(const xp_column *column, uint32_t count);

// Reads a key or a field of each of a hist's rows. Both return whether `exact` is needed, and fill
// it if the column has it. Field 0 is the count.
bool xp_column_of_hist_key(const xp_hist *hist, uint32_t key, xp_column *column);
bool xp_column_of_hist_field(const xp_hist *hist, uint32_t field, xp_column *column);

// Splits groups of rows so that the rows of each have the same value in this column, too. `groups`
// starts as all 1. Groups are numbered as they first appear, and `firsts` gets the first row of
// each, from index 0. Returns how many there are.
uint32_t xp_column_group(const xp_column *column, uint32_t count, uint32_t *groups,
                         uint32_t *firsts);

typedef struct xp_grouping {
    uint32_t row_count, group_count;
    const uint32_t *groups; // by row
} xp_grouping;

// These give a number for each group, and skip missing values. A sum of integers is exact in 64
// bits, and other sums do not depend on the order of the rows. It returns whether `exact` is used.
bool xp_column_sum(const xp_column *column, const xp_grouping *grouping, xp_column *sums);
// With no column, counts the rows.
void xp_column_count(const xp_column *column, const xp_grouping *grouping, double *counts);
// Gives the row that holds each group's least or greatest value.
void xp_column_extremes(const xp_column *column, const xp_grouping *grouping, bool greatest,
                        uint32_t *rows);
// Adds each number to its group's distribution.
void xp_column_distribute(const xp_column *column, const xp_grouping *grouping,
                          xp_stats *const *distributions);

// Lists the rows group by group, each group's in their own order. `ends[g]` gets how many rows the
// first g groups hold.
void xp_grouping_gather(const xp_grouping *grouping, uint32_t *rows, uint32_t *ends);
// Lists the first `limit` rows of each group, in their own order. Returns how many there are.
uint32_t xp_grouping_limit(const xp_grouping *grouping, uint32_t limit, uint32_t *rows);

typedef enum xp_join_kind { XP_JOIN_INNER, XP_JOIN_LEFT, XP_JOIN_FULL } xp_join_kind;

// Pairs the rows of two tables that are in the same group. The grouping is of the left table's
// rows followed by the right's. Returns the number of pairs; with NULL lists it only counts them.
uint64_t xp_grouping_join(const xp_grouping *grouping, uint32_t left_count, xp_join_kind kind,
                          uint32_t *left_rows, uint32_t *right_rows);

// Puts rows in order one column at a time. Each column only decides among the rows that the
// columns before it left tied, and rows that stay tied keep their order.
typedef struct xp_ordering xp_ordering;

// Only the first `wanted` rows, at most `count`, are put in order and given.
xp_ordering *xp_ordering_new(uint32_t count, uint32_t wanted);
void xp_ordering_free(xp_ordering *ordering);
// Numbers come before text, unless descending, and missing values come last either way. Returns
// whether any rows are still tied.
bool xp_ordering_refine(xp_ordering *ordering, const xp_column *column, bool descending);
// Lists the rows that are still tied, and returns how many there are.
uint32_t xp_ordering_ties(const xp_ordering *ordering, uint32_t *rows);
void xp_ordering_rows(const xp_ordering *ordering, uint32_t *rows);
