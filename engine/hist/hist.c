#include "xperf/hist.h"

#include <math.h>
#include <string.h>

#include "base/index.h"
#include "base/memory.h"
#include "hist/rows.h"

// One sample fades in 18 of top's refreshes.
static const double faded_count = 0.1;

typedef struct whole_hist {
    xp_hist shape;
    size_t capacity;
    xp_index index; // of the first rows; see xp_hist_append
    size_t waiting;
    uint64_t *waiting_keys;
    xp_cell *waiting_amounts;
    xp_combine combines[]; // by cell: the count's, then the fields'
} whole_hist;

static const xp_combine *combines_of(const xp_hist *hist) {
    return ((const whole_hist *)hist)->combines;
}

xp_hist *xp_hist_new(uint32_t key_count, uint32_t field_count, const xp_combine *fields) {
    whole_hist *self = xp_alloc(1, sizeof *self + (field_count + 1) * sizeof *fields);
    self->shape = (xp_hist){.key_count = key_count,
                            .field_count = field_count,
                            .row_words = key_count + 2 * (field_count + 1),
                            .count = 0,
                            .rows = NULL};
    for (uint32_t i = 0; i < field_count; i++)
        self->combines[i + 1] = fields[i];
    return &self->shape;
}

xp_hist *xp_hist_new_like(const xp_hist *hist) {
    return xp_hist_new(hist->key_count, hist->field_count, combines_of(hist) + 1);
}

void xp_hist_reserve(xp_hist *hist, uint32_t count) {
    whole_hist *self = (whole_hist *)hist;
    hist->rows = xp_reserve(hist->rows, &self->capacity, count, hist->row_words * 8ULL);
}

static void free_row(xp_hist *hist, uint32_t row) {
    for (uint32_t i = 1; i <= hist->field_count; i++)
        if (combines_of(hist)[i] == XP_DISTRIBUTION)
            xp_stats_free(xp_hist_cells(hist, row)[i].distribution);
}

void xp_hist_free(xp_hist *hist) {
    if (!hist)
        return;
    for (uint32_t row = 0; row < hist->count; row++)
        free_row(hist, row);
    xp_index_deinit(&((whole_hist *)hist)->index);
    free(((whole_hist *)hist)->waiting_keys);
    free(((whole_hist *)hist)->waiting_amounts);
    free(hist->rows);
    free(hist);
}

static inline uint64_t hash_of(const xp_hist *hist, const uint64_t *keys) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < hist->key_count; i++)
        hash = xp_hash_mix(hash, keys[i]);
    return hash;
}

uint32_t xp_hist_append(xp_hist *hist, const uint64_t *keys) {
    whole_hist *self = (whole_hist *)hist;
    uint32_t row = hist->count++;
    hist->rows = xp_reserve(hist->rows, &self->capacity, hist->count, hist->row_words * 8ULL);
    for (uint32_t i = 0; i < hist->key_count; i++)
        xp_hist_keys(hist, row)[i] = keys[i];
    xp_cell *cells = xp_hist_cells(hist, row);
    for (uint32_t i = 0; i <= hist->field_count; i++) {
        xp_combine combine = self->combines[i];
        cells[i] = (xp_cell){.rest = combine == XP_MIN   ? INFINITY
                                     : combine == XP_MAX ? -INFINITY
                                                         : 0};
        if (combine == XP_DISTRIBUTION)
            cells[i].distribution = xp_stats_new();
    }
    return row;
}

void xp_hist_drop_index(xp_hist *hist) {
    xp_index_deinit(&((whole_hist *)hist)->index);
}

// Comes before any search.
static inline void complete_index(xp_hist *hist) {
    xp_index *index = &((whole_hist *)hist)->index;
    if (index->count < hist->count)
        xp_index_reserve(index, hist->count);
    while (index->count < hist->count)
        xp_index_insert(index, hash_of(hist, xp_hist_keys(hist, index->count)), index->count);
}

static inline uint32_t find_row(xp_hist *hist, const uint64_t *keys, uint64_t hash) {
    uint32_t row;
    for (xp_probe probe = xp_index_probe(&((whole_hist *)hist)->index, hash);
         xp_probe_next(&probe, &row);) {
        uint64_t difference = 0;
        for (uint32_t i = 0; i < hist->key_count; i++)
            difference |= xp_hist_keys(hist, row)[i] ^ keys[i];
        if (!difference)
            return row;
    }
    xp_index_insert(&((whole_hist *)hist)->index, hash, hist->count);
    return xp_hist_append(hist, keys);
}

uint32_t xp_hist_row(xp_hist *hist, const uint64_t *keys) {
    complete_index(hist);
    return find_row(hist, keys, hash_of(hist, keys));
}

static double amount_of(xp_cell cell) {
    return (double)cell.whole + cell.rest;
}

static inline void add_to_sum(xp_cell *sum, xp_cell amount) {
    if (amount.rest != 0) {
        if (amount.whole || amount.rest < 0 || amount.rest > 0x1p53 ||
            amount.rest != (double)(int64_t)amount.rest)
            sum->rest += amount.rest;
        else
            amount.whole = (int64_t)amount.rest;
    }
    if (__builtin_add_overflow(sum->whole, amount.whole, &sum->whole))
        sum->rest += 0x1p64;
}

static inline void combine_amount(xp_cell *cell, xp_combine combine, xp_cell amount) {
    if (isnan(amount.rest)) // a value that a probe could not read
        return;
    if (combine == XP_SUM)
        add_to_sum(cell, amount);
    else if (combine == XP_DISTRIBUTION)
        xp_stats_add(cell->distribution, amount_of(amount));
    else if (combine == XP_MIN ? amount_of(amount) < amount_of(*cell)
                               : amount_of(amount) > amount_of(*cell))
        *cell = amount;
}

// Hashes rows of keys that lie `stride` words apart, and starts fetching what finding them reads.
static void prepare(const xp_hist *hist, const uint64_t *keys, size_t stride, size_t count,
                    uint64_t *hashes) {
    const xp_index *index = &((const whole_hist *)hist)->index;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_of(hist, keys + i * stride);
        if (index->slots)
            __builtin_prefetch(&index->slots[hashes[i] & index->mask]);
    }
    for (size_t i = 0; i < count && index->slots; i++) {
        uint32_t row = index->slots[hashes[i] & index->mask].id_plus_one;
        const uint64_t *likely = xp_hist_keys(hist, row ? row - 1 : 0);
        __builtin_prefetch(likely);
        __builtin_prefetch(likely + hist->row_words - 1);
    }
}

void xp_hist_rows(xp_hist *hist, const uint64_t *keys, size_t count, uint32_t *rows) {
    size_t stride = hist->key_count;
    // By thread, object or event, neighbouring samples tend to share one row.
    if (count && memcmp(keys, keys + stride, (count - 1) * stride * sizeof *keys) == 0) {
        for (uint32_t i = 0, row = xp_hist_row(hist, keys); i < count; i++)
            rows[i] = row;
        return;
    }
    uint64_t hashes[XP_HIST_BATCH];
    complete_index(hist);
    prepare(hist, keys, stride, count, hashes);
    for (size_t i = 0; i < count; i++)
        rows[i] = find_row(hist, keys + i * stride, hashes[i]);
}

void xp_hist_add_batch(xp_hist *hist, const uint64_t *keys, const xp_cell *amounts, size_t count) {
    uint32_t rows[XP_HIST_BATCH];
    xp_hist_rows(hist, keys, count, rows);
    const xp_hist shape = *hist; // a copy stays in registers
    for (size_t i = 0; i < count; i++)
        xp_hist_cells(&shape, rows[i])->whole++;
    for (uint32_t field = 0; field < shape.field_count; field++) {
        xp_combine combine = combines_of(hist)[field + 1];
        for (size_t i = 0; i < count; i++)
            combine_amount(xp_hist_cells(&shape, rows[i]) + field + 1, combine,
                           amounts[i * shape.field_count + field]);
    }
}

void xp_hist_add(xp_hist *hist, const uint64_t *keys, const xp_cell *amounts) {
    whole_hist *self = (whole_hist *)hist;
    size_t key_count = hist->key_count, field_count = hist->field_count, at = self->waiting++;
    if (!self->waiting_keys) {
        self->waiting_keys = xp_alloc(XP_HIST_BATCH * key_count, sizeof *keys);
        self->waiting_amounts = xp_alloc(XP_HIST_BATCH * field_count, sizeof *amounts);
    }
    for (size_t i = 0; i < key_count; i++)
        self->waiting_keys[at * key_count + i] = keys[i];
    for (size_t i = 0; i < field_count; i++)
        self->waiting_amounts[at * field_count + i] = amounts[i];
    if (self->waiting == XP_HIST_BATCH)
        xp_hist_flush(hist);
}

void xp_hist_flush(xp_hist *hist) {
    whole_hist *self = (whole_hist *)hist;
    if (self->waiting)
        xp_hist_add_batch(hist, self->waiting_keys, self->waiting_amounts, self->waiting);
    self->waiting = 0;
}

void xp_hist_absorb_into(xp_hist *hist, uint32_t into, const xp_hist *other, uint32_t row) {
    xp_cell *cells = xp_hist_cells(hist, into);
    const xp_cell *theirs = xp_hist_cells(other, row);
    for (uint32_t i = 0; i <= hist->field_count; i++) {
        if (combines_of(hist)[i] == XP_DISTRIBUTION)
            xp_stats_merge(cells[i].distribution, theirs[i].distribution);
        else
            combine_amount(&cells[i], combines_of(hist)[i], theirs[i]);
    }
}

uint32_t xp_hist_absorb(xp_hist *hist, const uint64_t *keys, const xp_hist *other, uint32_t row) {
    uint32_t into = xp_hist_row(hist, keys);
    xp_hist_absorb_into(hist, into, other, row);
    return into;
}

void xp_hist_merge(xp_hist *hist, const xp_hist *other) {
    uint64_t hashes[XP_HIST_BATCH];
    xp_hist_reserve(hist, other->count);
    xp_index_reserve(&((whole_hist *)hist)->index, other->count);
    for (uint32_t row = 0; row < other->count; row++) {
        uint32_t left = other->count - row;
        if (row % XP_HIST_BATCH == 0)
            prepare(hist, xp_hist_keys(other, row), other->row_words,
                    left < XP_HIST_BATCH ? left : XP_HIST_BATCH, hashes);
        xp_hist_absorb(hist, xp_hist_keys(other, row), other, row);
    }
}

void xp_hist_decay(xp_hist *hist, double factor) {
    whole_hist *self = (whole_hist *)hist;
    xp_index_deinit(&self->index);
    uint32_t kept = 0;
    for (uint32_t row = 0; row < hist->count; row++) {
        xp_cell *cells = xp_hist_cells(hist, row);
        if (amount_of(*cells) * factor < faded_count) {
            free_row(hist, row);
            continue;
        }
        for (uint32_t i = 0; i <= hist->field_count; i++) {
            if (self->combines[i] == XP_SUM)
                cells[i] = (xp_cell){.rest = amount_of(cells[i]) * factor};
            else if (self->combines[i] == XP_DISTRIBUTION)
                xp_stats_decay(cells[i].distribution, factor);
        }
        memmove(xp_hist_keys(hist, kept), xp_hist_keys(hist, row), hist->row_words * 8ULL);
        kept++;
    }
    hist->count = kept;
    if (!kept) {
        free(hist->rows);
        hist->rows = NULL;
        self->capacity = 0;
    }
}
