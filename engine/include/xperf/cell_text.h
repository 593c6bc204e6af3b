#pragma once
// The text of one cell: how a number is written, and how text is kept from meaning something else
// in each kind of output.
#include <stdbool.h>
#include <stddef.h>

#include "xperf/output.h"

typedef enum xp_number_style {
    XP_STYLE_EXACT,    // every digit that a program needs to get the number back
    XP_STYLE_FIXED,    // printf's "%.*f", as perf has it
    XP_STYLE_COUNT,    // 1,234
    XP_STYLE_NUMBER,   // 1,234.57 and 0.0123
    XP_STYLE_PERCENT,  // 12.35%
    XP_STYLE_DURATION, // nanoseconds as 1.23 ms
    XP_STYLE_SIZE,     // bytes as 1.21 KiB
    XP_STYLE_SHORT,    // 1.2K
} xp_number_style;

// `digits` are decimals; -1 leaves them to the style.
void xp_put_styled(xp_output *output, double number, xp_number_style style, int digits);

typedef enum xp_escape {
    XP_ESCAPE_INERT,     // see xp_text_put_inert; so are all but JSON
    XP_ESCAPE_CSV,       // quoted if it holds the separator or a quote, and never a formula
    XP_ESCAPE_SEPARATED, // a separator becomes a dot, as in perf, and it is never a formula
    XP_ESCAPE_JSON,      // a quoted string
    XP_ESCAPE_MARKDOWN,
} xp_escape;

void xp_put_escaped(xp_output *output, const char *text, size_t size, xp_escape escape,
                    const char *separator);
