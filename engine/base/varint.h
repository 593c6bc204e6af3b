#pragma once
// Numbers in seven bits a byte, lowest first, as Protocol Buffers has them.

#include "base/output.h"

static inline void xp_put_varint(xp_output *out, uint64_t value) {
    enum { LONGEST = 10 };
    char *first = xp_output_room(out, LONGEST), *at = first;
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    out->size += at - first;
}

// Only for bytes that xp_put_varint wrote: it checks no bounds.
static inline uint64_t xp_take_varint(const char **at) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}
