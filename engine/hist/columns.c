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
    if (function->is_nameless)
        return id;
    return function->symbol || function->inlined_name || function->given_name ? 0 : id;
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

// The keys of some rows, column by column.
typedef struct key_columns {
    uint32_t row_count, count;
    bool is_wide;
    union {
        const uint32_t *const *narrow;
        const uint64_t *wide; // one column after another
    };
} key_columns;

static inline uint64_t key_at(const key_columns *keys, uint32_t column, uint32_t row) {
    return keys->is_wide ? keys->wide[(size_t)column * keys->row_count + row]
                         : keys->narrow[column][row];
}

static void copy_keys(uint64_t *to, const key_columns *keys, uint32_t row) {
    for (uint32_t i = 0; i < keys->count; i++)
        to[i] = key_at(keys, i, row);
}

static bool same_keys(const key_columns *keys, uint32_t row, uint32_t other) {
    uint64_t difference = 0;
    for (uint32_t i = 0; i < keys->count; i++)
        difference |= key_at(keys, i, row) ^ key_at(keys, i, other);
    return !difference;
}

typedef struct lead_column {
    uint32_t column, slots; // one slot means that no column leads
    uint64_t least;
} lead_column;

// The column with the widest range that is still narrow enough to index an array.
static lead_column choose_lead(const key_columns *keys, const uint32_t *wanted) {
    lead_column lead = {.slots = 1};
    for (uint32_t column = 0; column < keys->count; column++) {
        uint64_t least = UINT64_MAX, most = 0;
        for (uint32_t row = 0; row < keys->row_count; row++) {
            uint64_t key = key_at(keys, column, row);
            least = wanted[row] && key < least ? key : least;
            most = wanted[row] && key > most ? key : most;
        }
        if (most >= least && most - least >= lead.slots && most - least < 2ULL * keys->row_count)
            lead = (lead_column){column, most - least + 1, least};
    }
    return lead;
}

// As xp_hist_classify; classes are numbered as they first appear. Most keys are dense ids, and one
// of them nearly decides the class. So the first class with each of its values takes no hashing.
static uint32_t classify(const key_columns *keys, uint32_t *classes, uint32_t *examples) {
    lead_column lead = choose_lead(keys, classes);
    XP_AUTOFREE uint32_t *by_slot = xp_alloc(lead.slots, sizeof *by_slot); // the first row, from 1
    XP_AUTOFREE bool *is_hashed = xp_alloc(keys->row_count, sizeof *is_hashed);
    batch hashed = {.hist = xp_hist_new(keys->count, 0, NULL)};
    for (uint32_t row = 0; row < keys->row_count; row++) {
        if (!classes[row])
            continue;
        uint32_t slot = lead.slots > 1 ? key_at(keys, lead.column, row) - lead.least : 0;
        classes[row] = slot + 1;
        if (!by_slot[slot])
            by_slot[slot] = row + 1;
        else if ((is_hashed[row] = !same_keys(keys, row, by_slot[slot] - 1)))
            copy_keys(join_batch(&hashed, &classes[row]), keys, row);
    }
    find_batch(&hashed);
    XP_AUTOFREE uint32_t *by_hashed_row = xp_alloc(hashed.hist->count, sizeof *by_hashed_row);
    xp_hist_free(hashed.hist);
    memset(by_slot, 0, lead.slots * sizeof *by_slot);
    uint32_t count = 0;
    for (uint32_t row = 0; row < keys->row_count; row++) {
        if (!classes[row])
            continue;
        uint32_t *known = (is_hashed[row] ? by_hashed_row : by_slot) + classes[row] - 1;
        classes[row] = *known = *known ? *known : ++count;
        examples[*known] = row;
    }
    return count;
}

uint32_t xp_hist_classify(const xp_hist *hist, const xp_key_choice *choice, uint32_t *classes,
                          uint32_t *examples) {
    XP_AUTOFREE uint64_t *wide = xp_alloc((size_t)hist->count * choice->count, sizeof *wide);
    for (uint32_t row = 0; row < hist->count; row++) {
        const uint64_t *all = xp_hist_keys(hist, row);
        if (all[0] & XP_UNWANTED)
            classes[row] = 0;
        for (size_t i = 0; classes[row] && i < choice->count; i++)
            wide[i * hist->count + row] =
                i ? all[choice->keys[i]] : viewed(choice, all[choice->keys[0]]);
    }
    return classify(&(key_columns){hist->count, choice->count, true, .wide = wide}, classes,
                    examples);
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
    const key_columns keys = {count, hist->key_count, false, .narrow = columns};
    XP_AUTOFREE uint32_t *by_class = xp_alloc(count + 1ULL, sizeof *by_class);
    uint32_t classes = classify(&keys, rows, by_class);
    bool all_are_new = !hist->count;
    batch found = {.hist = hist};
    xp_hist_reserve(hist, classes);
    for (uint32_t class = 1; class <= classes; class ++) {
        uint64_t *own = all_are_new ? found.keys : join_batch(&found, &by_class[class]);
        copy_keys(own, &keys, by_class[class]);
        if (all_are_new)
            xp_hist_append(hist, own);
    }
    if (all_are_new)
        return;
    find_batch(&found);
    for (uint32_t row = 0; row < count; row++)
        rows[row] = by_class[rows[row]];
}

void xp_hist_absorb_rows(xp_hist *hist, const xp_hist *other, const uint32_t *rows) {
    for (uint32_t row = 0; row < other->count; row++)
        if (rows[row])
            xp_hist_absorb_into(hist, rows[row] - 1, other, row);
}
