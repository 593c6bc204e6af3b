#pragma once
// The long arrays of the JSON formats.

#include "base/output.h"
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

static inline void xp_put_quoted(xp_output *output, const char *text) {
    xp_text_put_json(output, text, strlen(text));
}
