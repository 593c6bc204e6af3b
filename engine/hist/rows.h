#pragma once
// Where the parts of a hist's rows lie.

#include "xperf/hist.h"

static inline uint64_t *xp_hist_keys(const xp_hist *hist, size_t row) {
    return hist->rows + row * hist->row_words;
}

// The count, then a cell for each field.
static inline xp_cell *xp_hist_cells(const xp_hist *hist, size_t row) {
    return (xp_cell *)(xp_hist_keys(hist, row) + hist->key_count);
}
