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
// How many bytes of inert text fit in `*columns` terminal columns, which becomes the number used.
size_t xp_text_fit(const char *text, size_t size, size_t *columns);
