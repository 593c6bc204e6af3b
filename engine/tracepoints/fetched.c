// Payloads that a probe of xperf's has fetched. Their formats look like any tracepoint's, but a
// field may be missing, and may be a list of strings.
#include "base/memory.h"
#include "base/output.h"
#include "tracepoints/format.h"
#include "xperf/text.h"
#include "xperf/unread.h"

bool xp_trace_mark_fetched(xp_trace_field *fields, size_t count) {
    const xp_trace_field *unread = NULL;
    bool by_kernel = false;
    for (size_t i = 0; i < count; i++) {
        xp_trace_field *field = &fields[i];
        if (unread &&
            1U << (field - unread - 1 < 31 ? field - unread - 1 : 31) & XP_UNREAD_FIELDS) {
            field->unread_at = unread->offset;
            field->unread_mask = 1U << (field - unread - 1);
        }
        field->unread_if_empty = by_kernel && field->placement == XP_TRACE_DATA_LOC;
        unread = !unread && !strcmp(field->name, "__unread") ? field : unread;
        by_kernel |= !strcmp(field->name, "__place");
        if (unread || by_kernel)
            field->common |= field == unread || !strcmp(field->name, "__place");
        if (unread && !strcmp(field->type, "__data_loc char_list[]"))
            field->kind = XP_TRACE_STRINGS;
    }
    return unread || by_kernel;
}

bool xp_trace_field_is_unread(const xp_trace_field *field, const void *raw, size_t size) {
    xp_cursor payload = xp_cursor_over(raw, size, field->swap);
    if (field->unread_if_empty)
        return xp_trace_read(payload, field->offset, 4) >> 16 == 0;
    return field->unread_mask && xp_trace_read(payload, field->unread_at, 4) & field->unread_mask;
}

char *xp_trace_join_strings(const char *bytes, size_t *length) {
    *length -= *length && !bytes[*length - 1];
    char *line = xp_alloc(*length + 1, 1);
    for (size_t i = 0; i < *length; i++)
        line[i] = bytes[i] ? bytes[i] : ' ';
    return line;
}

static void put_strings(xp_output *output, xp_cursor bytes, bool is_list) {
    xp_put_string(output, is_list ? "[" : "");
    for (bool first = true; is_list ? xp_cursor_left(&bytes) > 0 : first; first = false) {
        size_t length = strnlen((const char *)bytes.at, xp_cursor_left(&bytes));
        xp_put_string(output, first ? "\"" : ", \"");
        xp_text_put_inert(output, (const char *)bytes.at, length);
        xp_put_char(output, '"');
        xp_cursor_take(&bytes, length + 1);
    }
    xp_put_string(output, is_list ? "]" : "");
}

static void put_number(xp_output *output, const xp_trace_field *field, uint64_t value) {
    int64_t extended = xp_trace_extend_sign(value, field->element_size);
    bool is_pointer = strchr(field->type, '*'), is_negative = field->is_signed && extended < 0;
    xp_put_string(output, is_pointer ? "0x" : is_negative ? "-" : "");
    xp_put_number(output, is_negative && !is_pointer ? -(uint64_t)extended : value,
                  is_pointer ? 16 : 10, 0, ' ');
}

static void put_value(xp_output *output, const xp_trace_field *field, xp_cursor bytes) {
    if (field->kind == XP_TRACE_STRING || field->kind == XP_TRACE_STRINGS) {
        put_strings(output, bytes, field->kind == XP_TRACE_STRINGS);
        return;
    }
    bool is_array = field->kind != XP_TRACE_NUMBER;
    xp_put_string(output, is_array ? "[" : "");
    for (size_t at = 0; field->element_size && at + field->element_size <= xp_cursor_left(&bytes);
         at += field->element_size) {
        xp_put_string(output, at ? ", " : "");
        put_number(output, field, xp_trace_read(bytes, at, field->element_size));
    }
    xp_put_string(output, is_array ? "]" : "");
}

void xp_trace_print_fetched(const xp_tracepoint *tracepoint, const void *raw, size_t size,
                            xp_output *output) {
    const char *separator = "";
    for (uint32_t i = 0; i < tracepoint->field_count; i++) {
        const xp_trace_field *field = &tracepoint->fields[i];
        if (field->common || !strncmp(field->name, "__", 2))
            continue;
        xp_put_string(output, separator);
        xp_text_put_inert(output, field->name, strlen(field->name));
        xp_put_char(output, '=');
        if (xp_trace_field_is_unread(field, raw, size))
            xp_put_string(output, "nil");
        else
            put_value(output, field,
                      xp_trace_field_span(field, xp_cursor_over(raw, size, field->swap)));
        separator = " ";
    }
}
