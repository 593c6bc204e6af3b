// One field: its declaration, and its value in a payload.
#include <ctype.h>

#include "base/memory.h"
#include "tracepoints/format.h"

static bool is_word_size(size_t size) {
    return size == 1 || size == 2 || size == 4 || size == 8;
}

// The format gives no size for the elements of an array of varying length; their type has to.
static unsigned size_of_type(const char *type, unsigned long_size) {
    static const struct {
        const char *word;
        unsigned size; // 0 for that of a long
    } known[] = {{"*", 0},       {"long long", 8}, {"long", 0}, {"size_t", 0},
                 {"cpumask", 0}, {"64", 8},        {"32", 4},   {"16", 2},
                 {"8", 1},       {"short", 2},     {"int", 4},  {"pid_t", 4}};
    for (size_t i = 0; i < XP_LENGTH(known); i++)
        if (strstr(type, known[i].word))
            return known[i].size ? known[i].size : long_size;
    return 1;
}

static bool is_text_type(const char *type) {
    return strstr(type, "char") && !strstr(type, "unsigned") && !strchr(type, '*');
}

// `bounds` is what follows the name's '[', or NULL.
static void classify(xp_trace_field *field, const char *bounds, unsigned long_size) {
    if (strncmp(field->type, "__data_loc", 10) == 0)
        field->placement = XP_TRACE_DATA_LOC;
    else if (strncmp(field->type, "__rel_loc", 9) == 0)
        field->placement = XP_TRACE_REL_LOC;
    else if (!field->size)
        field->placement = XP_TRACE_REST;

    if (field->placement == XP_TRACE_FIXED && !bounds && is_word_size(field->size)) {
        field->kind = XP_TRACE_NUMBER;
        field->element_size = field->size;
        return;
    }
    field->kind = is_text_type(field->type)          ? XP_TRACE_STRING
                  : strstr(field->type, "cpumask_t") ? XP_TRACE_CPUMASK
                                                     : XP_TRACE_ARRAY;
    unsigned long count = bounds ? strtoul(bounds, NULL, 10) : 0;
    bool divides = count && field->size % count == 0 && is_word_size(field->size / count);
    field->element_size = divides ? field->size / count : size_of_type(field->type, long_size);
}

static unsigned long number_after(const char *line, const char *label) {
    const char *found = strstr(line, label);
    return found ? strtoul(found + strlen(label), NULL, 10) : 0;
}

bool xp_trace_field_parse(xp_tracepoints *owner, const char *line, xp_trace_field *field) {
    const char *start = strchr(line, ':'), *rest = start ? strchr(start, ';') : NULL;
    if (!rest || !strstr(rest, "offset:"))
        return false;
    start += 1 + strspn(start + 1, " ");
    const char *bounds = NULL, *name_end = rest;
    for (const char *open; name_end > start && name_end[-1] == ']' &&
                           (open = memrchr(start, '[', name_end - start));) {
        name_end = open;
        bounds = open + 1;
    }
    const char *name = name_end;
    while (name > start && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    const char *type_end = name > start && name[-1] == ' ' ? name - 1 : name;
    unsigned long offset = number_after(rest, "offset:"), size = number_after(rest, "size:");
    if (name == name_end || offset > UINT16_MAX || size > UINT16_MAX)
        return false;
    *field = (xp_trace_field){
        .name = xp_arena_copy(&owner->arena, name, name_end - name),
        .type = xp_arena_copy(&owner->arena, start, type_end - start),
        .offset = offset,
        .size = size,
        .is_signed = number_after(rest, "signed:"),
        .swap = owner->swap,
    };
    classify(field, bounds, owner->long_size);
    return true;
}

const xp_trace_field *xp_tracepoint_field(const xp_tracepoint *tracepoint, const char *name) {
    for (uint32_t i = 0; i < tracepoint->field_count; i++)
        if (strcmp(tracepoint->fields[i].name, name) == 0)
            return &tracepoint->fields[i];
    return NULL;
}

bool xp_trace_field_number(const xp_trace_field *field, const void *raw, size_t size,
                           uint64_t *value) {
    if (field->kind != XP_TRACE_NUMBER || field->offset + field->size > size ||
        xp_trace_field_is_unread(field, raw, size))
        return false;
    *value = xp_trace_read(xp_cursor_over(raw, size, field->swap), field->offset, field->size);
    if (field->is_signed)
        *value = xp_trace_extend_sign(*value, field->size);
    return true;
}

xp_cursor xp_trace_field_span(const xp_trace_field *field, xp_cursor payload) {
    size_t offset = field->offset, size = field->size;
    if (field->placement == XP_TRACE_DATA_LOC || field->placement == XP_TRACE_REL_LOC) {
        if (offset + size > xp_cursor_left(&payload))
            return xp_cursor_slice(&payload, UINT64_MAX);
        uint32_t word = xp_trace_read(payload, offset, size);
        offset = (word & 0xffff) + (field->placement == XP_TRACE_REL_LOC ? offset + size : 0);
        size = word >> 16;
    }
    if (!xp_cursor_take(&payload, offset) || field->placement == XP_TRACE_REST)
        return payload;
    return xp_cursor_slice(&payload, size);
}

const char *xp_trace_field_bytes(const xp_trace_field *field, const void *raw, size_t size,
                                 size_t *length) {
    *length = 0;
    if (!size || xp_trace_field_is_unread(field, raw, size))
        return NULL;
    xp_cursor span = xp_trace_field_span(field, xp_cursor_over(raw, size, field->swap));
    const char *bytes = span.overrun ? NULL : (const char *)span.at;
    if (!bytes)
        return NULL;
    *length = xp_cursor_left(&span);
    if (field->kind == XP_TRACE_STRING)
        *length = strnlen(bytes, *length);
    return bytes;
}
