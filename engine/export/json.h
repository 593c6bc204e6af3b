#pragma once
// The long arrays of the JSON formats.

#include "base/output.h"
#include "export/export.h"
#include "xperf/text.h"

// Writes `prefix`, then an array. `put` writes the item number `i`.
#define XP_PUT_ARRAY(output, prefix, count, put)                                                   \
    do {                                                                                           \
        xp_put_string(output, prefix "[");                                                         \
        for (size_t i = 0; i < (count); i++) {                                                     \
            if (i)                                                                                 \
                xp_put_char(output, ',');                                                          \
            put;                                                                                   \
        }                                                                                          \
        xp_put_char(output, ']');                                                                  \
    } while (0)

#define XP_PUT_NUMBERS(output, prefix, count, number)                                              \
    XP_PUT_ARRAY(output, prefix, count, xp_put_number(output, number, 10, 0, ' '))

// The same with an item for each row of a track, which `put` sees as `row`.
#define XP_PUT_ROWS(output, prefix, export, track, put)                                            \
    do {                                                                                           \
        xp_put_string(output, prefix "[");                                                         \
        bool follows_ = false;                                                                     \
        XP_EACH_ROW (export, track, row) {                                                         \
            if (follows_)                                                                          \
                xp_put_char(output, ',');                                                          \
            follows_ = true;                                                                       \
            put;                                                                                   \
        }                                                                                          \
        xp_put_char(output, ']');                                                                  \
    } while (0)

static inline void xp_put_quoted(xp_output *output, const char *text) {
    xp_text_put_json(output, text, strlen(text));
}
