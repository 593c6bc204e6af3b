#pragma once
// A radix sort: it is stable and linear.

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

// Takes a block from malloc, and returns one that may have no room beyond its items. It is inlined
// so that the size and the key cost no calls.
__attribute__((always_inline)) static inline void *
xp_sorted_by(void *items, size_t count, size_t size, uint64_t (*key)(const void *item)) {
    enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
    char *from = items;
    uint64_t varying = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= key(from + i * size) ^ key(from);
        sorted &= key(from + (i - 1) * size) <= key(from + i * size);
    }
    if (sorted)
        return items;
    char *to = xp_resize(NULL, count, size);
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        size_t place[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            place[(key(from + i * size) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            place[digit] += place[digit - 1];
        for (size_t i = 0; i < count; i++)
            memcpy(to + place[(key(from + i * size) >> shift) % DIGITS]++ * size, from + i * size,
                   size);
        char *spare = from;
        from = to;
        to = spare;
    }
    free(to);
    return from;
}
