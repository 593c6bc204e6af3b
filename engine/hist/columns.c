#include "xperf/columns.h"

#include <string.h>

#include "base/memory.h"
#include "hist/rows.h"
#include "xperf/collector.h"

static uint64_t viewed(const xp_key_choice *choice, uint64_t key) {
    if (choice->view == XP_VIEW_RAW)
        return key;
    if (choice->view == XP_VIEW_OBJECT)
        return xp_session_location(choice->session, key)->dso->id;
    uint32_t id = xp_session_function_of(choice->session, key);
    if (choice->view == XP_VIEW_FUNCTION)
        return id;
    const xp_function *function = xp_session_function(choice->session, id);
    return function->symbol || function->inlined_name ? 0 : id;
}

// Rows whose keys wait to be found together.
typedef struct batch {
    xp_hist *hist;
    size_t count;
    uint32_t *results[XP_HIST_BATCH];
    uint64_t keys[XP_HIST_BATCH * XP_MAX_COLUMNS];
} batch;

static void find_batch(batch *self) {
    uint32_t rows[XP_HIST_BATCH];
    xp_hist_rows(self->hist, self->keys, self->count, rows);
    for (size_t i = 0; i < self->count; i++)
        *self->results[i] = rows[i] + 1;
    self->count = 0;
}

// Room for one row's keys. `result` gets the row, from 1, by the last `find_batch`.
static uint64_t *join_batch(batch *self, uint32_t *result) {
    if (self->count == XP_HIST_BATCH)
        find_batch(self);
    self->results[self->count] = result;
    return self->keys + self->count++ * self->hist->key_count;
}

uint32_t xp_hist_classify(const xp_hist *hist, const xp_key_choice *choice, uint32_t *classes,
                          uint32_t *examples) {
    batch seen = {.hist = xp_hist_new(choice->count, 0, NULL)};
    // Functions have dense ids, and there are never more of them than locations.
    bool is_dense = choice->view == XP_VIEW_FUNCTION && choice->count == 1;
    uint32_t count = 0;
    XP_AUTOFREE uint32_t *by_id =
        is_dense ? xp_alloc(xp_session_location_count(choice->session) + 1ULL, sizeof *by_id)
                 : NULL;
    for (uint32_t row = 0; row < hist->count; row++) {
        const uint64_t *all = xp_hist_keys(hist, row);
        if (all[0] & XP_UNWANTED || !classes[row]) {
            classes[row] = 0;
        } else if (is_dense) {
            uint32_t *known = &by_id[viewed(choice, all[choice->keys[0]])];
            classes[row] = *known = *known ? *known : ++count;
        } else {
            uint64_t *keys = join_batch(&seen, &classes[row]);
            for (uint32_t i = 0; i < choice->count; i++)
                keys[i] = i ? all[choice->keys[i]] : viewed(choice, all[choice->keys[0]]);
        }
    }
    find_batch(&seen);
    for (uint32_t row = 0; row < hist->count; row++)
        if (classes[row])
            examples[classes[row]] = row;
    count += seen.hist->count;
    xp_hist_free(seen.hist);
    return count;
}

bool xp_hist_fold_locations(xp_hist *folded, const xp_hist *hist, xp_session *session,
                            uint32_t key) {
    // There are never more functions than locations.
    uint32_t count = xp_session_location_count(session), kept = 0;
    XP_AUTOFREE uint32_t *first_of_function = xp_alloc(count + 1ULL, sizeof(uint32_t));
    XP_AUTOFREE uint32_t *stand_ins = xp_alloc(count + 1ULL, sizeof(uint32_t));
    for (uint32_t location = 1; location <= count; location++) {
        uint32_t innermost = xp_session_location(session, location)->innermost;
        stand_ins[location] = location;
        if (!innermost || innermost == location) {
            uint32_t *first = &first_of_function[xp_session_function_of(session, location)];
            stand_ins[location] = *first = *first ? *first : location;
        }
        kept += stand_ins[location] == location;
    }
    if (kept > count - count / 8)
        return false;
    XP_AUTOFREE uint32_t *rows = xp_alloc(hist->count, sizeof *rows);
    batch found = {.hist = folded};
    for (uint32_t row = 0; row < hist->count; row++) {
        uint64_t *keys = memcpy(join_batch(&found, &rows[row]), xp_hist_keys(hist, row),
                                hist->key_count * sizeof *keys);
        keys[key] = stand_ins[keys[key]];
    }
    find_batch(&found);
    xp_hist_absorb_rows(folded, hist, rows);
    return true;
}

void xp_hist_find_rows(xp_hist *hist, const uint32_t *const *columns, uint32_t count,
                       uint32_t *rows) {
    batch found = {.hist = hist};
    for (uint32_t row = 0; row < count; row++) {
        uint64_t *keys = rows[row] ? join_batch(&found, &rows[row]) : NULL;
        for (uint32_t i = 0; keys && i < hist->key_count; i++)
            keys[i] = columns[i][row];
    }
    find_batch(&found);
}

void xp_hist_absorb_rows(xp_hist *hist, const xp_hist *other, const uint32_t *rows) {
    for (uint32_t row = 0; row < other->count; row++)
        if (rows[row])
            xp_hist_absorb_into(hist, rows[row] - 1, other, row);
}
