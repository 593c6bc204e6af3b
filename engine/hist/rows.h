#pragma once
// Where the parts of a hist's rows lie.

#include "xperf/hist.h"

static inline uint64_t *xp_hist_keys(const xp_hist *hist, size_t row) {
    return hist->rows + row * hist->row_words;
}

// Adds a row whose keys are known to be new. It is indexed only if rows are later searched for.
uint32_t xp_hist_append(xp_hist *hist, const uint64_t *keys);

// Frees the index, which is made again if rows are later searched for.
void xp_hist_drop_index(xp_hist *hist);

// The count, then a cell for each field.
static inline xp_cell *xp_hist_cells(const xp_hist *hist, size_t row) {
    return (xp_cell *)(xp_hist_keys(hist, row) + hist->key_count);
}
