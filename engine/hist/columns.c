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

uint32_t xp_hist_classify(const xp_hist *hist, const xp_key_choice *choice, uint32_t *classes,
                          uint32_t *examples) {
    xp_hist *seen = xp_hist_new(choice->count, 0, NULL);
    for (uint32_t row = 0; row < hist->count; row++) {
        const uint64_t *all = xp_hist_keys(hist, row);
        uint64_t keys[3] = {0};
        classes[row] = 0;
        if (all[0] & XP_UNWANTED)
            continue;
        for (uint32_t i = 0; i < choice->count; i++)
            keys[i] = all[choice->keys[i]];
        keys[0] = viewed(choice, keys[0]);
        classes[row] = xp_hist_row(seen, keys) + 1;
        examples[classes[row]] = row;
    }
    uint32_t count = seen->count;
    xp_hist_free(seen);
    return count;
}

void xp_hist_fold_locations(xp_hist *folded, const xp_hist *hist, xp_session *session,
                            uint32_t key) {
    // There are never more functions than locations.
    XP_AUTOFREE uint32_t *stand_ins =
        xp_alloc(xp_session_location_count(session) + 1ULL, sizeof *stand_ins);
    uint64_t keys[XP_MAX_COLUMNS];
    for (uint32_t row = 0; row < hist->count; row++) {
        memcpy(keys, xp_hist_keys(hist, row), hist->key_count * sizeof *keys);
        uint32_t location = keys[key],
                 innermost = xp_session_location(session, location)->innermost;
        if (location && (!innermost || innermost == location)) {
            uint32_t *stand_in = &stand_ins[xp_session_function_of(session, location)];
            keys[key] = *stand_in = *stand_in ? *stand_in : location;
        }
        xp_hist_absorb(folded, keys, hist, row);
    }
}

void xp_hist_find_rows(xp_hist *hist, const uint32_t *const *columns, uint32_t count,
                       uint32_t *rows) {
    uint64_t keys[XP_MAX_COLUMNS];
    for (uint32_t row = 0; row < count; row++) {
        for (uint32_t i = 0; i < hist->key_count; i++)
            keys[i] = columns[i][row];
        rows[row] = rows[row] ? xp_hist_row(hist, keys) + 1 : 0;
    }
}

void xp_hist_absorb_rows(xp_hist *hist, const xp_hist *other, const uint32_t *rows) {
    for (uint32_t row = 0; row < other->count; row++)
        if (rows[row])
            xp_hist_absorb_into(hist, rows[row] - 1, other, row);
}
