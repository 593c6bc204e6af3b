#pragma once
// Decodes the fields of a record that is in our byte order.

#include <linux/perf_event.h>

#include "perfdata/header.h"

// Newer than the oldest kernel headers that we build with.
enum { XP_BRANCH_COUNTERS = 1 << 19, XP_FORMAT_LOST = 1 << 4 };

static inline uint32_t xp_record_type(const uint8_t *record) {
    return xp_load32(record);
}

static inline uint16_t xp_record_size(const uint8_t *record) {
    return xp_load16(record + 6);
}

// What follows the record's header.
static inline xp_cursor xp_record_body(const uint8_t *record) {
    return xp_cursor_over(record + 8, xp_record_size(record) - 8, false);
}

// The length in words of a counter reading whose first word is `first`.
uint64_t xp_read_words(uint64_t read_format, uint64_t first);

// False if the record is too short for its fields, or belongs to no known event.
bool xp_decode(const xp_header *header, const uint8_t *record, xp_sample *sample);

typedef struct xp_read_value {
    uint64_t value, id;
} xp_read_value;

// The counters in a decoded sample's `read`.
size_t xp_read_count(uint64_t read_format, const uint8_t *read);
xp_read_value xp_read_member(uint64_t read_format, const uint8_t *read, size_t member);
