#pragma once
// What the files of this folder share about a format.

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "xperf/tracepoints.h"

struct xp_tracepoints {
    xp_arena arena;
    xp_map formats;        // by id
    xp_map kernel_strings; // by address
    unsigned long_size;
    bool swap;
    unsigned parser_crashes;
};

typedef struct xp_trace_format {
    xp_tracepoint tracepoint;
    xp_tracepoints *owner;
    const char *system, *text;
    const struct xp_print_program *program; // NULL until it is first needed
} xp_trace_format;

// Fills in a field from a line such as "field:int pid; offset:8; size:4; signed:1;".
bool xp_trace_field_parse(xp_tracepoints *owner, const char *line, xp_trace_field *field);

// Finds out whether a format is one of a probe's, and if so completes its fields.
bool xp_trace_mark_fetched(xp_trace_field *fields, size_t count);
// As `name=value` for each field.
void xp_trace_print_fetched(const xp_tracepoint *tracepoint, const void *raw, size_t size,
                            xp_output *output);

static inline bool xp_trace_is_big_endian(bool swap) {
    return swap != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

// An unsigned number of 1, 2, 4 or 8 bytes; 0 for another size or a read past the end.
static inline uint64_t xp_trace_read(xp_cursor payload, uint64_t offset, size_t size) {
    xp_cursor_take(&payload, offset);
    switch (size) {
    case 1:
        return xp_cursor_u8(&payload);
    case 2:
        return xp_cursor_u16(&payload);
    case 4:
        return xp_cursor_u32(&payload);
    case 8:
        return xp_cursor_u64(&payload);
    default:
        return 0;
    }
}

static inline int64_t xp_trace_extend_sign(uint64_t value, size_t size) {
    return (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

// All of a field's bytes. It is empty and has `overrun` set if they lie outside the payload.
xp_cursor xp_trace_field_span(const xp_trace_field *field, xp_cursor payload);
