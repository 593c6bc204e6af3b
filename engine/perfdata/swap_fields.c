#include "perfdata/swap_fields.h"

#include <linux/perf_event.h>

uint64_t xp_swap_field(xp_cursor *cursor, size_t size) {
    uint8_t *bytes = (uint8_t *)xp_cursor_take(cursor, size);
    uint64_t value = 0;
    if (bytes) {
        memcpy(&value, bytes, size);
        value = __builtin_bswap64(value) >> (64 - 8 * size);
        memcpy(bytes, &value, size);
    }
    return value;
}

void xp_swap_words(xp_cursor *cursor, uint64_t count) {
    for (; count > 0 && !cursor->overrun; count--)
        xp_swap_field(cursor, 8);
}

void xp_swap_layout(xp_cursor *cursor, const char *layout) {
    for (; *layout; layout++) {
        if (*layout == '*')
            xp_swap_words(cursor, UINT64_MAX);
        else if (*layout == '-')
            xp_cursor_take(cursor, 8);
        else
            xp_swap_field(cursor, *layout - '0');
    }
}

void xp_swap_bit_fields(xp_cursor *cursor, const char *widths) {
    uint8_t *bytes = (uint8_t *)cursor->at;
    uint64_t theirs = xp_swap_field(cursor, 8), ours = 0;
    for (int at = 0, width; at < 64; at += width) {
        width = *widths ? *widths++ - '0' : 1;
        ours |= (theirs >> (64 - at - width) & ((1ULL << width) - 1)) << at;
    }
    if (!cursor->overrun)
        memcpy(bytes, &ours, sizeof ours);
}

void xp_swap_attr(uint8_t *attr) {
    xp_cursor cursor = xp_cursor_over(attr, sizeof(struct perf_event_attr), false);
    xp_swap_layout(&cursor, "448888");
    xp_swap_bit_fields(&cursor, "1111111111111112");
    xp_swap_layout(&cursor, "44888844842244*");
}
