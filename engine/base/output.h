#pragma once
// Inline writers for the paths that print per sample.

#include <stdint.h>
#include <string.h>

#include "xperf/output.h"

void xp_output_make_room(xp_output *output, size_t size);

// Room for `size` bytes; the caller adds what it used to `output->size`.
static inline char *xp_output_room(xp_output *output, size_t size) {
    if (__builtin_expect(size >= output->capacity - output->size, 0))
        xp_output_make_room(output, size);
    return output->bytes + output->size;
}

static inline void xp_put(xp_output *output, const void *bytes, size_t size) {
    memcpy(xp_output_room(output, size), bytes, size);
    output->size += size;
}

static inline void xp_put_string(xp_output *output, const char *text) {
    xp_put(output, text, strlen(text));
}

static inline void xp_put_char(xp_output *output, char byte) {
    *xp_output_room(output, 1) = byte;
    output->size++;
}

// Does nothing for a count below one.
static inline void xp_put_repeated(xp_output *output, char byte, long count) {
    if (count > 0) {
        memset(xp_output_room(output, count), byte, count);
        output->size += count;
    }
}

static inline int xp_decimal_length(uint64_t value) {
    int length = 1;
    for (; value >= 10000; value /= 10000)
        length += 4;
    return length + (value >= 10) + (value >= 100) + (value >= 1000);
}

// A number in base 10 or 16, padded on the left to `width`.
__attribute__((always_inline)) static inline void
xp_put_number(xp_output *output, uint64_t value, unsigned base, int width, char pad) {
    int length = base == 16 ? (67 - __builtin_clzll(value | 1)) / 4 : xp_decimal_length(value);
    int size = width > length ? width : length;
    char *first = xp_output_room(output, size), *at = first + size;
    output->size += size;
    if (size <= 16 && output->capacity - output->size >= 16) // a fixed size needs no call
        memset(first, pad, 16);
    else
        memset(first, pad, size);
    for (; base == 10 && value >= 100; value /= 100, at -= 2) {
        unsigned pair = value % 100;
        at[-2] = '0' + pair / 10;
        at[-1] = '0' + pair % 10;
    }
    do
        *--at = "0123456789abcdef"[value % base];
    while (value /= base);
}

void xp_put_format(xp_output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
