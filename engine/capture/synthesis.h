#pragma once
// What the records about the kernel and those about tasks are both made with.

#include <stdio.h>
#include <string.h>

#include "xperf/synthesis.h"

static inline void close_stream(FILE **stream) {
    if (*stream)
        fclose(*stream);
}

// `body` ends in a text field that starts at `text_offset`.
static inline void put_with_text(xp_writer *writer, uint32_t type, uint16_t misc, const void *body,
                                 size_t text_offset) {
    size_t length = strlen((const char *)body + text_offset);
    xp_writer_put(writer, type, misc, body, text_offset + length + 1);
}
