#pragma once
// The one way to parse untrusted bytes. A read past the end yields zeros and sets `overrun`, so a
// parser checks once, after a group of reads.

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct xp_cursor {
    const uint8_t *at, *end;
    bool swap; // the bytes are in the other byte order
    bool overrun;
} xp_cursor;

static inline xp_cursor xp_cursor_over(const void *bytes, size_t size, bool swap) {
    const uint8_t *at = bytes || size ? bytes : ""; // C allows not even adding 0 to NULL
    return (xp_cursor){at, at + size, swap, false};
}

static inline size_t xp_cursor_left(const xp_cursor *cursor) {
    return cursor->end - cursor->at;
}

// The next `size` bytes, or NULL.
static inline const void *xp_cursor_take(xp_cursor *cursor, uint64_t size) {
    if (__builtin_expect(size > xp_cursor_left(cursor), 0)) {
        cursor->at = cursor->end;
        cursor->overrun = true;
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

static inline const void *xp_cursor_array(xp_cursor *cursor, uint64_t count, size_t size) {
    uint64_t total;
    return xp_cursor_take(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

// A cursor over the next `size` bytes.
static inline xp_cursor xp_cursor_slice(xp_cursor *cursor, uint64_t size) {
    const void *bytes = xp_cursor_take(cursor, size);
    return bytes ? xp_cursor_over(bytes, size, cursor->swap) : *cursor;
}

// Loads from any alignment.
static inline uint16_t xp_load16(const void *bytes) {
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint32_t xp_load32(const void *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint64_t xp_load64(const void *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint8_t xp_cursor_u8(xp_cursor *cursor) {
    const uint8_t *byte = xp_cursor_take(cursor, 1);
    return byte ? *byte : 0;
}

static inline uint16_t xp_cursor_u16(xp_cursor *cursor) {
    const void *bytes = xp_cursor_take(cursor, 2);
    uint16_t value = bytes ? xp_load16(bytes) : 0;
    return cursor->swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t xp_cursor_u32(xp_cursor *cursor) {
    const void *bytes = xp_cursor_take(cursor, 4);
    uint32_t value = bytes ? xp_load32(bytes) : 0;
    return cursor->swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t xp_cursor_u64(xp_cursor *cursor) {
    const void *bytes = xp_cursor_take(cursor, 8);
    uint64_t value = bytes ? xp_load64(bytes) : 0;
    return cursor->swap ? __builtin_bswap64(value) : value;
}

// A NUL-terminated string; "" if it has no end.
static inline const char *xp_cursor_string(xp_cursor *cursor) {
    size_t left = xp_cursor_left(cursor);
    size_t length = left ? strnlen((const char *)cursor->at, left) : 0;
    const char *text = xp_cursor_take(cursor, length + 1);
    return text ? text : "";
}
