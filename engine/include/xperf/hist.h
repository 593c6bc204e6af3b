#pragma once
#include <stddef.h>
#include <stdint.h>

#include "xperf/stats.h"

// A table of rows with 64-bit keys, whose fields each combine in their own way.
typedef enum xp_combine { XP_SUM, XP_MIN, XP_MAX, XP_DISTRIBUTION } xp_combine;

// The amount is `whole + rest`, so that sums of integers stay exact in all 64 bits.
typedef struct xp_cell {
    union {
        uint64_t whole;
        xp_stats *distribution;
    };
    double rest;
} xp_cell;

// A row is its keys, a cell that counts what was added, then a cell for each field.
typedef struct xp_hist {
    uint32_t key_count, field_count, row_words, count;
    uint64_t *rows;
} xp_hist;

xp_hist *xp_hist_new(uint32_t key_count, uint32_t field_count, const xp_combine *fields);
void xp_hist_free(xp_hist *hist);
// An empty hist with the same keys and fields.
xp_hist *xp_hist_new_like(const xp_hist *hist);
// Makes room for this many rows in all.
void xp_hist_reserve(xp_hist *hist, uint32_t count);
// The index of the row with these keys, which is added if it is new. Rows keep their order.
uint32_t xp_hist_row(xp_hist *hist, const uint64_t *keys);
// Adds up to XP_HIST_BATCH rows, each with one amount for each field, whose keys and amounts follow
// one another. It waits for memory once for them all.
enum { XP_HIST_BATCH = 32 };
void xp_hist_add_batch(xp_hist *hist, const uint64_t *keys, const xp_cell *amounts, size_t count);
// Keeps one row for the next batch. The hist has it only after `xp_hist_flush`.
void xp_hist_add(xp_hist *hist, const uint64_t *keys, const xp_cell *amounts);
void xp_hist_flush(xp_hist *hist);
// `xp_hist_row` for up to XP_HIST_BATCH rows.
void xp_hist_rows(xp_hist *hist, const uint64_t *keys, size_t count, uint32_t *rows);
// Adds a row of another hist with the same fields, under new keys. Returns where it went.
uint32_t xp_hist_absorb(xp_hist *hist, const uint64_t *keys, const xp_hist *other, uint32_t row);
void xp_hist_absorb_into(xp_hist *hist, uint32_t into, const xp_hist *other, uint32_t row);
void xp_hist_merge(xp_hist *hist, const xp_hist *other);
// Scales counts and sums, which leaves averages as they were, and drops the rows that have faded.
void xp_hist_decay(xp_hist *hist, double factor);
