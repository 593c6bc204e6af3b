// Reads the TRACING_DATA section into formats. Print formats stay text until they are needed.
#include "base/memory.h"
#include "tracepoints/format.h"

#define MAGIC "\x17\x08\x44tracing"

// Takes the next line off `*text`, which it changes.
static char *next_line(char **text) {
    char *line = strsep(text, "\n");
    return line ? line + strspn(line, " \t") : NULL;
}

static const char *after(const char *line, const char *label) {
    size_t length = strlen(label);
    return strncmp(line, label, length) == 0 ? line + length + strspn(line + length, " ") : NULL;
}

// A format with no name or id is of no use to a sample, and is dropped.
static void add_format(xp_tracepoints *owner, const char *system, xp_cursor bytes) {
    const char *text = xp_arena_copy(&owner->arena, bytes.at, xp_cursor_left(&bytes));
    XP_AUTOFREE char *copy = xp_strdup(text);
    struct {
        xp_trace_field *items;
        size_t count, capacity;
    } fields = {0};
    const char *name = NULL, *id = NULL;
    bool common = true; // until the first blank line
    for (char *rest = copy, *line; (line = next_line(&rest)) && !after(line, "print fmt:");) {
        xp_trace_field field;
        name = name ? name : after(line, "name:");
        id = id ? id : after(line, "ID:");
        common &= *line != '\0';
        if (after(line, "field") && xp_trace_field_parse(owner, line, &field)) {
            field.common = common;
            *XP_APPEND(fields) = field;
        }
    }
    if (name && id) {
        XP_AUTOFREE char *full_name = xp_format("%s:%s", system, name);
        xp_trace_format *format = xp_arena_alloc(&owner->arena, sizeof *format);
        *format = (xp_trace_format){.owner = owner, .system = system, .text = text};
        format->tracepoint.id = strtoull(id, NULL, 10);
        format->tracepoint.name = xp_arena_copy(&owner->arena, full_name, strlen(full_name));
        format->tracepoint.field_count = fields.count;
        format->tracepoint.is_fetched = xp_trace_mark_fetched(fields.items, fields.count);
        if (fields.count)
            format->tracepoint.fields = (const xp_trace_field *)xp_arena_copy(
                &owner->arena, fields.items, fields.count * sizeof *fields.items);
        xp_map_ensure(&owner->formats, format->tracepoint.id)->pointer = format;
    }
    free(fields.items);
}

static void add_system(xp_tracepoints *owner, const char *name, xp_cursor *cursor) {
    enum { LONGEST_NAME = 255 }; // it is a folder's
    const char *system = xp_arena_copy(&owner->arena, name, strnlen(name, LONGEST_NAME));
    for (uint32_t left = xp_cursor_u32(cursor); left && !cursor->overrun; left--) {
        xp_cursor text = xp_cursor_slice(cursor, xp_cursor_u64(cursor));
        if (xp_cursor_left(&text))
            add_format(owner, system, text);
    }
}

// Lines such as `0xffffffff82825f24 : "text"`: constants that events refer to by address.
static void add_kernel_strings(xp_tracepoints *owner, xp_cursor bytes) {
    char *rest = xp_arena_copy(&owner->arena, bytes.at, xp_cursor_left(&bytes));
    for (char *line; (line = next_line(&rest));) {
        char *open = strchr(line, '"'), *close = strrchr(line, '"');
        if (open == close)
            continue;
        *close = '\0';
        if (close - open > 2 && strcmp(close - 2, "\\n") == 0)
            close[-2] = '\0';
        xp_map_ensure(&owner->kernel_strings, strtoull(line, NULL, 16))->pointer = open + 1;
    }
}

static void read_section(xp_tracepoints *owner, xp_cursor *cursor) {
    xp_cursor_string(cursor); // the version
    bool big_endian = xp_cursor_u8(cursor);
    owner->swap = cursor->swap = big_endian != xp_trace_is_big_endian(false);
    owner->long_size = xp_cursor_u8(cursor) == 4 ? 4 : 8;
    xp_cursor_u32(cursor); // the page size

    xp_cursor_string(cursor);
    xp_cursor page = xp_cursor_slice(cursor, xp_cursor_u64(cursor));
    // That long was the recorder's. A 32-bit one may run on a 64-bit kernel, whose counter of
    // committed bytes gives it away.
    static const char wide_commit[] = "commit;\toffset:8;\tsize:8;";
    if (memmem(page.at, xp_cursor_left(&page), wide_commit, strlen(wide_commit)))
        owner->long_size = 8;
    xp_cursor_string(cursor);
    xp_cursor_take(cursor, xp_cursor_u64(cursor)); // the layout of ftrace's own records

    add_system(owner, "ftrace", cursor);
    for (uint32_t left = xp_cursor_u32(cursor); left && !cursor->overrun; left--)
        add_system(owner, xp_cursor_string(cursor), cursor);
    xp_cursor_take(cursor, xp_cursor_u32(cursor)); // kallsyms, long unused
    add_kernel_strings(owner, xp_cursor_slice(cursor, xp_cursor_u32(cursor)));
}

xp_error *xp_tracepoints_parse(const void *bytes, size_t size, xp_tracepoints **tracepoints) {
    *tracepoints = NULL;
    if (size < strlen(MAGIC) || memcmp(bytes, MAGIC, strlen(MAGIC)) != 0)
        return xp_error_new("the tracepoint formats are damaged: they do not start as they should");
    xp_cursor cursor = xp_cursor_over(bytes, size, false);
    xp_cursor_take(&cursor, strlen(MAGIC));
    xp_tracepoints *owner = xp_alloc(1, sizeof *owner);
    read_section(owner, &cursor);
    if (cursor.overrun) {
        xp_tracepoints_free(owner);
        return xp_error_new("the tracepoint formats are cut short after %zu bytes", size);
    }
    *tracepoints = owner;
    return NULL;
}

void xp_tracepoints_free(xp_tracepoints *tracepoints) {
    if (!tracepoints)
        return;
    xp_map_deinit(&tracepoints->formats);
    xp_map_deinit(&tracepoints->kernel_strings);
    xp_arena_deinit(&tracepoints->arena);
    free(tracepoints);
}

const xp_tracepoint *xp_tracepoints_find(const xp_tracepoints *tracepoints, uint64_t id) {
    xp_map_entry *entry = tracepoints ? xp_map_find(&tracepoints->formats, id) : NULL;
    return entry ? entry->pointer : NULL;
}
