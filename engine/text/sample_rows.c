// Samples as rows for other programs. A reader such as DuckDB guesses the format and each column's
// type from the first rows, so a column looks the same throughout: CSV's text is always quoted, and
// its addresses are never taken for numbers, which the kernel's would then overflow.
#include "xperf/sample_rows.h"

#include <linux/perf_event.h>
#include <time.h>

#include "base/memory.h"
#include "stacks/frames.h"
#include "text/printer.h"
#include "xperf/cell_text.h"
#include "xperf/data_source.h"

enum { NS_PER_SECOND = 1000000000, MOST_TEXT_KEPT = 32 << 20 };

typedef struct piece {
    const char *bytes;
    size_t size;
} piece;

// Text that is escaped once and copied from then on, by the id of what it is about.
typedef struct pieces {
    piece *items;
    size_t capacity;
} pieces;

typedef enum subject {
    HOST,
    COMMS,
    EVENTS,
    SYMBOLS,
    OBJECTS,
    LINES,
    CALLS,
    FRAMES,
    SUBJECTS
} subject;

struct xp_row_writer {
    xp_printer *printer;
    xp_session *session;
    const xp_row_column *columns;
    size_t column_count;
    bool is_json;
    piece *before; // what comes before each column's value
    pieces known[SUBJECTS];
    xp_arena texts, column_texts;
    size_t text_bytes;
    xp_output plain, escaped, whole; // scratch, for a text at each step
    uint64_t last_second;            // whose date is in `date`
    char date[64];
};

// Without the quotes around it.
static piece escape(xp_row_writer *self, const char *text, size_t size) {
    xp_output *escaped = &self->escaped;
    escaped->size = 0;
    xp_put_escaped(escaped, text, size, self->is_json ? XP_ESCAPE_JSON : XP_ESCAPE_CSV, ",");
    size_t quotes = escaped->size && *escaped->bytes == '"';
    return escaped->size ? (piece){escaped->bytes + quotes, escaped->size - 2 * quotes}
                         : (piece){"", 0};
}

static void put_text(xp_row_writer *self, const char *text, size_t size, xp_output *output) {
    piece escaped = escape(self, text, size);
    xp_put_char(output, '"');
    xp_put(output, escaped.bytes, escaped.size);
    xp_put_char(output, '"');
}

static void put_name(xp_row_writer *self, const char *name, xp_output *output) {
    put_text(self, name, strlen(name), output);
}

// Quotes what one of the printer's functions has written into `plain`, less its padding.
static void put_plain(xp_row_writer *self, xp_output *output) {
    const char *text = self->plain.size ? self->plain.bytes : "", *end = text + self->plain.size;
    while (text < end && *text == ' ')
        text++;
    while (text < end && end[-1] == ' ')
        end--;
    put_text(self, text, end - text, output);
    self->plain.size = 0;
}

static void put_missing(const xp_row_writer *self, xp_output *output) {
    if (self->is_json)
        xp_put(output, "null", 4);
}

static inline void put_count(xp_output *output, uint64_t number) {
    xp_put_number(output, number, 10, 0, ' ');
}

static inline void put_signed(xp_output *output, int64_t number) {
    if (number < 0)
        xp_put_char(output, '-');
    put_count(output, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static inline void put_address(const xp_row_writer *self, uint64_t address, xp_output *output) {
    if (!self->is_json) {
        xp_put_number(output, address, 16, 16, '0');
        return;
    }
    xp_put(output, "\"0x", 3);
    xp_put_number(output, address, 16, 0, ' ');
    xp_put_char(output, '"');
}

static void put_time_of_day(xp_row_writer *self, uint64_t time, xp_output *output) {
    time += self->printer->options.wall_clock - self->printer->options.recorded_clock;
    if (!*self->date || self->last_second != time / NS_PER_SECOND) {
        struct tm date = {0};
        self->last_second = time / NS_PER_SECOND;
        gmtime_r(&(time_t){self->last_second}, &date);
        strftime(self->date, sizeof self->date, "\"%FT%T.", &date);
    }
    xp_put_string(output, self->date);
    xp_put_number(output, time % NS_PER_SECOND, 10, 9, '0');
    xp_put(output, "Z\"", 2);
}

// In CSV the frames lie in one field, as in folded stacks; in JSON they are the items of an array.
// Each ends in a separator.
static void put_frame(xp_row_writer *self, const char *name, bool in_brackets, xp_output *output) {
    xp_output *plain = &self->plain;
    xp_put_format(plain, in_brackets ? "[%s]" : "%s", name);
    if (self->is_json) {
        put_plain(self, output);
        xp_put_char(output, ',');
        return;
    }
    for (size_t i = 0; i < plain->size; i++)
        plain->bytes[i] = plain->bytes[i] == ';' ? ':' : plain->bytes[i];
    piece escaped = escape(self, plain->bytes, plain->size);
    plain->size = 0;
    xp_put(output, escaped.bytes, escaped.size);
    xp_put_char(output, ';');
}

// The frames from a location's own function down to a call that was inlined there.
static void put_calls(xp_row_writer *self, uint32_t call, xp_output *output) {
    xp_location place = *xp_session_location(self->session, call);
    if (place.outer)
        put_calls(self, place.outer, output);
    uint32_t function = xp_session_function_of(self->session, call);
    const char *name = xp_session_function_name(self->session, function);
    const char *object = place.dso->identity.name;
    put_frame(self, name ? name : object, !name && *object != '[', output);
}

static void put_source_line(xp_row_writer *self, uint32_t location, xp_output *output) {
    uint32_t innermost = xp_session_expand_inlines(self->session, location);
    const xp_location *place = xp_session_location(self->session, innermost);
    if (!place->file) {
        put_missing(self, output);
        return;
    }
    const char *slash = self->printer->options.full_source_path ? NULL : strrchr(place->file, '/');
    xp_put_format(&self->plain, "%s:%u", slash ? slash + 1 : place->file, place->line);
    put_plain(self, output);
}

// There is one host. Comms and events go by their own ids, and everything else by location.
static void describe(xp_row_writer *self, subject what, uint32_t id, xp_output *output) {
    xp_session *session = self->session;
    if (what == HOST) {
        const char *host = xp_session_recording(session)->hostname;
        put_name(self, host ? host : "[unknown]", output);
    } else if (what == COMMS) {
        put_name(self, xp_session_string(session, id), output);
    } else if (what == EVENTS) {
        put_name(self, self->printer->events.items[id].style.label, output);
    } else if (what == SYMBOLS) {
        const char *name = xp_session_function_name(session, xp_session_function_of(session, id));
        put_name(self, name ? name : "[unknown]", output);
    } else if (what == OBJECTS) {
        put_name(self, xp_printed_path(xp_session_location(session, id)->dso), output);
    } else if (what == LINES) {
        put_source_line(self, id, output);
    } else {
        put_calls(self, what == CALLS ? xp_session_expand_inlines(session, id) : id, output);
    }
}

void xp_row_writer_forget(xp_row_writer *self) {
    for (size_t i = 0; i < SUBJECTS; i++) {
        free(self->known[i].items);
        self->known[i] = (pieces){0};
    }
    xp_arena_deinit(&self->texts);
    self->texts = (xp_arena){0};
    self->text_bytes = 0;
}

static piece learn(xp_row_writer *self, subject what, uint32_t id) {
    if (self->text_bytes > MOST_TEXT_KEPT)
        xp_row_writer_forget(self);
    pieces *known = &self->known[what];
    size_t had = known->capacity;
    known->items = xp_reserve(known->items, &known->capacity, id + 1ULL, sizeof *known->items);
    memset(known->items + had, 0, (known->capacity - had) * sizeof *known->items);
    xp_output *text = &self->whole;
    text->size = 0;
    describe(self, what, id, text);
    self->text_bytes += text->size;
    const char *kept = text->size ? xp_arena_copy(&self->texts, text->bytes, text->size) : "";
    return known->items[id] = (piece){kept, text->size};
}

static inline void put_known(xp_row_writer *self, subject what, uint32_t id, xp_output *output) {
    const pieces *known = &self->known[what];
    piece text =
        id < known->capacity && known->items[id].bytes ? known->items[id] : learn(self, what, id);
    xp_put(output, text.bytes, text.size);
}

static void put_stack(xp_row_writer *self, const xp_line_style *style, const xp_sample *row,
                      xp_output *output) {
    const uint64_t *addresses;
    const xp_stack *stack = xp_printer_frames(self->printer, row, &addresses);
    subject frames = style->inlines ? CALLS : FRAMES;
    xp_put_char(output, self->is_json ? '[' : '"');
    if (stack->cut)
        put_frame(self, "cut", true, output);
    for (uint32_t i = stack->count; i-- > 0;)
        put_known(self, frames, stack->locations[i], output);
    if (!xp_stack_holds_leaf(self->session, stack, row->location))
        put_known(self, frames, row->location, output);
    // The last byte is still in the buffer, which is only emptied to make room for more.
    output->bytes[output->size - 1] = self->is_json ? ']' : '"';
}

static void put_symbol_offset(xp_row_writer *self, uint32_t location, xp_output *output) {
    uint32_t function = xp_session_function_of(self->session, location);
    const xp_symbol *symbol = xp_session_function(self->session, function)->symbol;
    if (symbol)
        put_count(output, xp_session_location(self->session, location)->offset - symbol->start);
    else
        put_missing(self, output);
}

// The fields that are text of the printer's.
static void put_printed(xp_row_writer *self, const xp_line_style *style, xp_line_field field,
                        const xp_sample *row, xp_output *output) {
    xp_printer *printer = self->printer;
    xp_output *plain = &self->plain;
    const xp_recorded_event *event = &xp_session_recording(self->session)->events[row->event];
    if (field == XP_LINE_MISC) {
        xp_print_misc(row, plain);
    } else if (field == XP_LINE_TRACE) {
        xp_print_trace(printer, style, row, plain);
    } else if (field == XP_LINE_DATA_SRC) {
        xp_data_source_put(plain, row->data_src);
    } else if (field == XP_LINE_CGROUP) {
        const char *path = xp_session_cgroup(self->session, row->cgroup);
        xp_put_string(plain, path ? path : "unknown");
    } else if (field == XP_LINE_IREGS) {
        xp_print_registers(printer, row->intr_regs, event->intr_regs_mask, row->intr_regs_abi,
                           plain);
    } else if (field == XP_LINE_UREGS) {
        xp_print_registers(printer, row->user_regs, event->user_regs_mask, row->user_regs_abi,
                           plain);
    } else {
        xp_print_branches(printer, field, row, plain);
    }
    put_plain(self, output);
}

static inline void put_field(xp_row_writer *self, const xp_line_style *style, xp_line_field field,
                             const xp_sample *row, xp_output *output) {
    switch (field) {
    case XP_LINE_COMM:
        put_known(self, COMMS, row->comm, output);
        break;
    case XP_LINE_PID:
        put_signed(output, row->pid);
        break;
    case XP_LINE_TID:
        put_signed(output, row->tid);
        break;
    case XP_LINE_CPU:
        put_signed(output, row->cpu);
        break;
    case XP_LINE_TOD:
        put_time_of_day(self, row->time, output);
        break;
    case XP_LINE_TIME: {
        uint64_t time = xp_printed_time(self->printer, row->time);
        put_count(output, time / NS_PER_SECOND);
        xp_put_char(output, '.');
        xp_put_number(output, time % NS_PER_SECOND, 10, 9, '0');
        break;
    }
    case XP_LINE_PERIOD:
        put_count(output, row->period);
        break;
    case XP_LINE_EVENT:
        put_known(self, EVENTS, row->event, output);
        break;
    case XP_LINE_ADDR:
        put_address(self, row->addr, output);
        break;
    case XP_LINE_WEIGHT:
        put_count(output, row->weight1);
        break;
    case XP_LINE_INS_LAT:
        put_count(output, row->weight2);
        break;
    case XP_LINE_RETIRE_LAT:
        put_count(output, row->weight3);
        break;
    case XP_LINE_IP:
        put_address(self, row->ip, output);
        break;
    case XP_LINE_SYM:
        put_known(self, SYMBOLS, row->location, output);
        break;
    case XP_LINE_SYMOFF:
        put_symbol_offset(self, row->location, output);
        break;
    case XP_LINE_DSO:
        put_known(self, OBJECTS, row->location, output);
        break;
    case XP_LINE_DSOFF:
        put_address(self, xp_session_location(self->session, row->location)->offset, output);
        break;
    case XP_LINE_SRCLINE:
        put_known(self, LINES, row->location, output);
        break;
    case XP_LINE_PHYS_ADDR:
        put_address(self, row->phys_addr, output);
        break;
    case XP_LINE_DATA_PAGE_SIZE:
        put_count(output, row->data_page_size);
        break;
    case XP_LINE_CODE_PAGE_SIZE:
        put_count(output, row->code_page_size);
        break;
    default:
        put_printed(self, style, field, row, output);
    }
}

static void put_trace_field(xp_row_writer *self, const xp_trace_field *field, const xp_sample *row,
                            xp_output *output) {
    uint64_t number;
    size_t length;
    const char *text = field && (field->kind == XP_TRACE_STRING || field->kind == XP_TRACE_STRINGS)
                           ? xp_trace_field_bytes(field, row->raw, row->raw_size, &length)
                           : NULL;
    XP_AUTOFREE char *joined =
        text && field->kind == XP_TRACE_STRINGS ? xp_trace_join_strings(text, &length) : NULL;
    if (text)
        put_text(self, joined ? joined : text, length, output);
    else if (!field || field->kind != XP_TRACE_NUMBER ||
             !xp_trace_field_number(field, row->raw, row->raw_size, &number))
        put_missing(self, output);
    else if (strchr(field->type, '*'))
        put_address(self, number, output);
    else if (field->is_signed)
        put_signed(output, (int64_t)number);
    else
        put_count(output, number);
}

static void put_row(xp_row_writer *self, const xp_line_style *style, const xp_sample *row,
                    xp_output *output) {
    for (size_t i = 0; i < self->column_count; i++) {
        const xp_row_column *column = &self->columns[i];
        if (self->is_json)
            xp_put(output, self->before[i].bytes, self->before[i].size);
        else if (i)
            xp_put_char(output, ',');
        if (style->fields & column->field)
            put_field(self, style, column->field, row, output);
        else if (column->source == XP_ROW_STACK)
            put_stack(self, style, row, output);
        else if (column->source == XP_ROW_HOST)
            put_known(self, HOST, 0, output);
        else if (column->source == XP_ROW_TRACE_FIELD)
            put_trace_field(self, column->trace_fields[row->event], row, output);
        else
            put_missing(self, output);
    }
    if (self->is_json)
        xp_put_char(output, '}');
    xp_put_char(output, '\n');
}

void xp_row_writer_write(xp_row_writer *self, xp_sample *rows, uint32_t count, xp_output *output) {
    // A large program's texts do not fit in the cache, and the misses of a batch can overlap.
    for (subject what = SYMBOLS; what <= LINES; what++)
        for (uint32_t i = 0; i < count; i++)
            if (rows[i].location < self->known[what].capacity)
                __builtin_prefetch(&self->known[what].items[rows[i].location]);
    for (const xp_sample *row = rows; row < rows + count; row++)
        if (row->type == PERF_RECORD_SAMPLE && row->event < self->printer->events.count)
            put_row(self, &self->printer->events.items[row->event].style, row, output);
}

void xp_row_writer_start(xp_row_writer *self, xp_output *output) {
    for (size_t i = 0; !self->is_json && i < self->column_count; i++) {
        put_name(self, self->columns[i].name, output);
        xp_put_char(output, i + 1 < self->column_count ? ',' : '\n');
    }
}

xp_row_writer *xp_row_writer_new(xp_printer *printer, const xp_row_column *columns, size_t count,
                                 bool is_json) {
    xp_row_writer *self = xp_alloc(1, sizeof *self);
    *self = (xp_row_writer){.printer = printer,
                            .session = printer->session,
                            .columns = columns,
                            .column_count = count,
                            .is_json = is_json,
                            .before = xp_alloc(count, sizeof(piece))};
    xp_output_init(&self->plain, -1);
    xp_output_init(&self->escaped, -1);
    xp_output_init(&self->whole, -1);
    for (size_t i = 0; is_json && i < count; i++) {
        xp_output *text = &self->whole;
        text->size = 0;
        xp_put_char(text, i ? ',' : '{');
        put_name(self, columns[i].name, text);
        xp_put_char(text, ':');
        self->before[i] =
            (piece){xp_arena_copy(&self->column_texts, text->bytes, text->size), text->size};
    }
    return self;
}

void xp_row_writer_free(xp_row_writer *self) {
    xp_row_writer_forget(self);
    xp_arena_deinit(&self->column_texts);
    xp_output_deinit(&self->plain);
    xp_output_deinit(&self->escaped);
    xp_output_deinit(&self->whole);
    free(self->before);
    free(self);
}
