#pragma once
#include "xperf/hist.h"
#include "xperf/session.h"

// Work on all the rows of a hist at once. A column holds one number for each row; where it names
// rows of a hist it counts them from 1, and 0 leaves a row out.

typedef enum xp_view {
    XP_VIEW_RAW,
    XP_VIEW_FUNCTION, // the first key is a location, and only its function matters
    XP_VIEW_OBJECT,
    XP_VIEW_UNNAMED, // all named code is alike, and unnamed code goes by its object
} xp_view;

typedef struct xp_key_choice {
    xp_session *session;
    xp_view view;
    uint32_t count, keys[3];
} xp_key_choice;

// Sorts a collector's wanted rows into classes with equal chosen keys. `classes` gets that of each
// row that it does not leave out, and `examples` a row, from 0, for each class. Returns how many
// there are.
uint32_t xp_hist_classify(const xp_hist *hist, const xp_key_choice *choice, uint32_t *classes,
                          uint32_t *examples);

// Adds a collector's rows to `folded`, with one location standing for all those of its function.
// A location where calls were found to be inlined stands for itself. Returns false, and adds
// nothing, where most locations are alone in their function.
bool xp_hist_fold_locations(xp_hist *folded, const xp_hist *hist, xp_session *session,
                            uint32_t key);

// For each of `count` rows that `rows` does not leave out, finds or adds the row of `hist` whose
// keys are in the columns, and puts that in `rows`.
void xp_hist_find_rows(xp_hist *hist, const uint32_t *const *columns, uint32_t count,
                       uint32_t *rows);
// Adds each row of another hist with the same fields to the row that `rows` names.
void xp_hist_absorb_rows(xp_hist *hist, const xp_hist *other, const uint32_t *rows);
