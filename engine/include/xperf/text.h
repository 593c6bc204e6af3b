#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "xperf/output.h"

// Names come from strangers' programs. These keep one a single, inert piece of valid UTF-8.

// Whether every byte is printable ASCII.
bool xp_text_is_plain(const char *text, size_t size);
// Control characters, direction overrides and invalid bytes become \xNN.
void xp_text_put_inert(xp_output *output, const char *text, size_t size);
// A quoted JSON string that is also safe inside an HTML script element. Invalid bytes become \xNN.
void xp_text_put_json(xp_output *output, const char *text, size_t size);
void xp_text_put_fixed(xp_output *output, double value, int digits);
// How many bytes of inert text fit in `*columns` terminal columns, which becomes the number used.
size_t xp_text_fit(const char *text, size_t size, size_t *columns);

typedef struct xp_text_cell {
    const char *lead, *text; // the one goes in front of the other
    uint32_t lead_size, size, blanks_before, blanks_after;
} xp_text_cell;

// A line of a table, with no blanks at its end.
void xp_text_put_line(xp_output *output, const xp_text_cell *cells, size_t count);
