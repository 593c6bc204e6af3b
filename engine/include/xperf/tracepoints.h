#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/error.h"
#include "xperf/output.h"

// The tracepoint formats of one recording. Calls that take a sample's raw payload check every read
// against its size.
typedef struct xp_tracepoints xp_tracepoints;

typedef enum xp_trace_kind {
    XP_TRACE_NUMBER,
    XP_TRACE_STRING,
    XP_TRACE_ARRAY,
    XP_TRACE_CPUMASK,
    XP_TRACE_STRINGS, // end to end, each with its NUL
} xp_trace_kind;

typedef enum xp_trace_placement {
    XP_TRACE_FIXED,    // `size` bytes at `offset`
    XP_TRACE_DATA_LOC, // a word at `offset` holds a length and a position in the payload
    XP_TRACE_REL_LOC,  // the same, with the position counted from the end of that word
    XP_TRACE_REST,     // from `offset` to the end of the payload
} xp_trace_placement;

typedef struct xp_trace_field {
    const char *name, *type;
    xp_trace_kind kind;
    xp_trace_placement placement;
    uint32_t offset, size;
    uint32_t element_size; // 1, 2, 4 or 8; a number's own size
    bool is_signed;
    bool common; // every tracepoint has it
    bool swap;   // it is in the other byte order
    // A field that a probe has fetched is missing if the word at `unread_at` has a bit of the mask.
    uint32_t unread_at, unread_mask;
    bool unread_if_empty; // or if it has not even a NUL
} xp_trace_field;

typedef struct xp_tracepoint {
    uint64_t id;      // the `config` of its attr
    const char *name; // system:event
    const xp_trace_field *fields;
    uint32_t field_count;
    bool is_fetched; // by a probe of xperf's
} xp_tracepoint;

// Reads a TRACING_DATA section, and keeps no pointer into it.
xp_error *xp_tracepoints_parse(const void *bytes, size_t size, xp_tracepoints **tracepoints);
void xp_tracepoints_free(xp_tracepoints *tracepoints);
// NULL if there is none. `tracepoints` may be NULL.
const xp_tracepoint *xp_tracepoints_find(const xp_tracepoints *tracepoints, uint64_t id);
const xp_trace_field *xp_tracepoint_field(const xp_tracepoint *tracepoint, const char *name);

// Whether a probe could not read the field's value.
bool xp_trace_field_is_unread(const xp_trace_field *field, const void *raw, size_t size);
// A number, extended by its sign if it has one. False if it is unread or the payload is too short.
bool xp_trace_field_number(const xp_trace_field *field, const void *raw, size_t size,
                           uint64_t *value);
// Where a field's bytes lie, or NULL if it is unread or outside the payload. A string's length
// stops at its NUL.
const char *xp_trace_field_bytes(const xp_trace_field *field, const void *raw, size_t size,
                                 size_t *length);

// The bytes of a list of strings as one line, with spaces between. The caller frees it.
char *xp_trace_join_strings(const char *bytes, size_t *length);

// Finds the kernel function around an address, for %ps and %pS: its name and start, or NULL.
typedef struct xp_function_finder {
    const char *(*find)(void *context, uint64_t address, uint64_t *start);
    void *context;
} xp_function_finder;

// The next two compile the print format on first use, so they belong to one thread.

// The payload as the kernel's print format shows it, with its strings inert. `finder` may be NULL.
void xp_tracepoint_print(const xp_tracepoint *tracepoint, const void *raw, size_t size,
                         const xp_function_finder *finder, xp_output *output);
// The flag names or the symbolic name that the print format gives to a value of a numeric field.
// False if it gives that field none.
bool xp_tracepoint_print_value(const xp_tracepoint *tracepoint, const xp_trace_field *field,
                               uint64_t value, xp_output *output);
