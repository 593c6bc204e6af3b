#pragma once
// Decodes the fields of a record that is in our byte order.

#include "perfdata/format.h"
#include "perfdata/header.h"

// Newer than the oldest kernel headers that we build with.
enum { XP_BRANCH_COUNTERS = 1 << 19, XP_FORMAT_LOST = 1 << 4 };

static inline uint32_t xp_record_type(const uint8_t *record) {
    return xp_load32(record);
}

static inline uint16_t xp_record_size(const uint8_t *record) {
    return xp_load16(record + 6);
}

static inline bool xp_is_guest_mode(unsigned mode) {
    return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

// What follows the record's header.
static inline xp_cursor xp_record_body(const uint8_t *record) {
    return xp_cursor_over(record + 8, xp_record_size(record) - 8, false);
}

// The length in words of a counter reading whose first word is `first`.
uint64_t xp_read_words(uint64_t read_format, uint64_t first);

// The parts of xp_decode that few records need, or that cost more than a call.
void xp_decode_clear(xp_sample *sample);
void xp_decode_other(const xp_header *header, const uint8_t *record, xp_sample *sample);
bool xp_decode_varying(const xp_recorded_event *event, size_t from, xp_sample *sample);

// As xp_decode, but faster, for a `sample` that has been decoded into before, or whose `shape` is
// 0.
static inline bool xp_decode_over(const xp_header *header, const uint8_t *record,
                                  xp_sample *restrict sample) {
    if (xp_record_type(record) != PERF_RECORD_SAMPLE) {
        xp_decode_other(header, record, sample);
        return true;
    }
    size_t size = xp_record_size(record);
    int index = xp_header_event_of(header, record, size, true);
    if (index == XP_NO_EVENT || size < header->offsets[index].fixed_size)
        return false;
    const xp_field_offsets *at = &header->offsets[index];
    const xp_recorded_event *event = &header->recording.events[index];
    // Samples of one shape overwrite the same fields, so the others are still clear.
    if (sample->shape != at->shape) {
        xp_decode_clear(sample);
        sample->shape = at->shape;
    }
    sample->record = record;
    memcpy(&sample->type, record, sizeof(struct perf_event_header));
    sample->event = index;
    sample->id = at->sample_id ? xp_load64(record + at->sample_id) : 0;
    if (at->ip)
        sample->ip = xp_load64(record + at->ip);
    if (at->task)
        memcpy(&sample->pid, record + at->task, 2 * sizeof sample->pid);
    if (at->sample_time)
        sample->time = xp_load64(record + at->sample_time);
    if (at->addr)
        sample->addr = xp_load64(record + at->addr);
    if (at->cpu)
        sample->cpu = (int32_t)xp_load32(record + at->cpu);
    sample->period = at->period ? xp_load64(record + at->period) : event->period;
    sample->location = sample->stack = 0;
    return !(event->sample_type & ~(uint64_t)XP_FIXED_FIELDS) ||
           xp_decode_varying(event, at->fixed_size, sample);
}

// False if the record is too short for its fields, or belongs to no known event.
static inline bool xp_decode(const xp_header *header, const uint8_t *record, xp_sample *sample) {
    sample->shape = 0;
    return xp_decode_over(header, record, sample);
}

typedef struct xp_read_value {
    uint64_t value, id;
    size_t word; // where the value lies
} xp_read_value;

// The counters in a decoded sample's `read`.
size_t xp_read_count(uint64_t read_format, const uint8_t *read);
xp_read_value xp_read_member(uint64_t read_format, const uint8_t *read, size_t member);

// What a reading's total belongs to. An inherited counter reads each thread's own count.
static inline uint64_t xp_read_key(uint64_t id, bool inherited, uint32_t tid) {
    return inherited ? xp_hash_mix(id << 32, tid) : id;
}

// A total falls only when a new thread has taken over an old one's id.
static inline uint64_t xp_read_growth(uint64_t total, uint64_t earlier) {
    return total < earlier ? total : total - earlier;
}
