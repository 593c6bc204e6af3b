// Places in code. Each is formatted once, with its inlined calls, and copied from then on.
#include "base/memory.h"
#include "text/printer.h"

enum {
    PLACE_FIELDS = XP_LINE_SYM | XP_LINE_SYMOFF | XP_LINE_DSO | XP_LINE_DSOFF | XP_LINE_SRCLINE,
    ADDRESS_WIDTH = 16,
    MOST_TEXT_KEPT = 32 << 20,
};

uint32_t xp_printer_look(xp_printer *printer, const xp_line_style *style) {
    xp_look wanted = {style->fields & PLACE_FIELDS, style->call_chain, style->inlines, NULL, 0};
    for (size_t i = 0; i < printer->looks.count; i++) {
        const xp_look *look = &printer->looks.items[i];
        if (look->fields == wanted.fields && look->call_chain == wanted.call_chain &&
            look->inlines == wanted.inlines)
            return i;
    }
    *XP_APPEND(printer->looks) = wanted;
    return printer->looks.count - 1;
}

void xp_printer_forget_places(xp_printer *printer) {
    for (size_t i = 0; i < printer->looks.count; i++) {
        free(printer->looks.items[i].places);
        printer->looks.items[i].places = NULL;
        printer->looks.items[i].capacity = 0;
    }
    xp_arena_deinit(&printer->place_texts);
    printer->place_texts = (xp_arena){0};
    printer->place_text_bytes = 0;
}

static const char *name_of(xp_session *session, uint32_t location) {
    return xp_session_function_name(session, xp_session_function_of(session, location));
}

// `call` is the location itself or a call inlined there, whose offset also counts from the symbol.
static void put_function(xp_session *session, uint32_t call, uint32_t location, bool with_offset,
                         xp_output *output) {
    const char *name = name_of(session, call);
    xp_put_name(output, name ? name : "[unknown]");
    const xp_symbol *symbol =
        xp_session_function(session, xp_session_function_of(session, location))->symbol;
    if (with_offset && symbol) {
        xp_put(output, "+0x", 3);
        xp_put_number(output, xp_session_location(session, location)->offset - symbol->start, 16, 0,
                      ' ');
    }
}

void xp_print_symbol(xp_printer *printer, uint32_t location, bool with_offset, xp_output *output) {
    put_function(printer->session, location, location, with_offset, output);
}

void xp_print_object(xp_printer *printer, uint32_t location, uint32_t fields, xp_output *output) {
    if (!(fields & XP_LINE_DSO))
        return;
    const xp_location *place = xp_session_location(printer->session, location);
    xp_dso_kind kind = place->dso->identity.kind;
    xp_put(output, " (", 2);
    xp_put_name(output, xp_printed_path(place->dso));
    if (fields & XP_LINE_DSOFF &&
        (kind == XP_DSO_FILE || kind == XP_DSO_VDSO || kind == XP_DSO_MODULE)) {
        xp_put(output, "+0x", 3);
        xp_put_number(output, place->offset, 16, 0, ' ');
    }
    xp_put_char(output, ')');
}

static void put_source_line(xp_printer *printer, uint32_t call, xp_output *output) {
    const xp_location *place = xp_session_location(printer->session, call);
    if (place->dso->identity.kind == XP_DSO_UNKNOWN)
        return;
    xp_put(output, "\n  ", 3);
    if (place->file) {
        const char *slash = printer->options.full_source_path ? NULL : strrchr(place->file, '/');
        xp_put_name(output, slash ? slash + 1 : place->file);
        xp_put_format(output, ":%u", place->line);
    } else {
        xp_put_name(output, place->dso->identity.name);
        xp_put_format(output, "[%llx]",
                      (unsigned long long)xp_dso_link_address(place->dso, place->offset));
    }
}

static bool is_last_function(xp_printer *printer, uint32_t call) {
    const char *const *names = printer->options.last_functions;
    const char *name = names ? name_of(printer->session, call) : NULL;
    for (; name && *names; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

// One line for each call, or a piece of the sample's line. Returns whether the chain ends here.
static bool format_place(xp_printer *printer, const xp_look *look, uint32_t location,
                         uint64_t address, xp_output *output) {
    xp_session *session = printer->session;
    bool inlines = look->call_chain && look->inlines && look->fields & XP_LINE_SYM;
    uint32_t innermost = inlines || look->fields & XP_LINE_SRCLINE
                             ? xp_session_expand_inlines(session, location)
                             : location;
    for (uint32_t call = inlines ? innermost : location;;
         call = xp_session_location(session, call)->outer) {
        xp_put_char(output, look->call_chain ? '\t' : ' ');
        xp_put_number(output, address, 16, ADDRESS_WIDTH, ' ');
        if (look->fields & XP_LINE_SYM) {
            xp_put_char(output, ' ');
            put_function(session, call, location, look->fields & XP_LINE_SYMOFF, output);
        }
        if (call == location)
            xp_print_object(printer, location, look->fields, output);
        if (look->fields & XP_LINE_SRCLINE)
            put_source_line(printer, inlines ? call : innermost, output);
        if (call != location)
            xp_put_string(output, " (inlined)");
        xp_put_repeated(output, '\n', look->call_chain);
        if (is_last_function(printer, call))
            return true;
        if (call == location)
            return false;
    }
}

static xp_place_text *add_place(xp_printer *printer, xp_look *look, uint32_t location,
                                uint64_t address) {
    if (printer->place_text_bytes > MOST_TEXT_KEPT)
        xp_printer_forget_places(printer);
    size_t known = look->capacity;
    look->places = xp_reserve(look->places, &look->capacity, location + 1, sizeof *look->places);
    memset(look->places + known, 0, (look->capacity - known) * sizeof *look->places);
    xp_output *text = &printer->scratch;
    text->size = 0;
    bool ends_chain = format_place(printer, look, location, address, text);
    printer->place_text_bytes += text->size;
    look->places[location] =
        (xp_place_text){xp_arena_copy(&printer->place_texts, text->bytes, text->size), address,
                        text->size, ends_chain};
    return &look->places[location];
}

// Another process has the same code at another address. Names are inert, so a tab always starts a
// frame.
static void readdress(xp_place_text *place, uint64_t address) {
    place->address = address;
    for (char *line = place->text; line; line = strchr(line + 1, '\t')) {
        uint64_t rest = address;
        for (int i = ADDRESS_WIDTH; i > 0; i--, rest >>= 4)
            line[i] = rest || i == ADDRESS_WIDTH ? "0123456789abcdef"[rest & 15] : ' ';
    }
}

static inline bool put_place(xp_printer *printer, xp_look *look, uint32_t location,
                             uint64_t address, xp_output *output) {
    xp_place_text *place = location < look->capacity && look->places[location].text
                               ? &look->places[location]
                               : add_place(printer, look, location, address);
    if (place->address != address)
        readdress(place, address);
    xp_put(output, place->text, place->size);
    return place->ends_chain;
}

static const xp_place_text *known_place(const xp_printer *printer, const xp_sample *row) {
    if (row->event >= printer->events.count || !printer->looks.count)
        return NULL;
    const xp_look *look = &printer->looks.items[printer->events.items[row->event].look];
    return row->location < look->capacity ? &look->places[row->location] : NULL;
}

// A large program's places do not fit in the cache, and the misses of a batch can overlap.
void xp_prefetch_places(const xp_printer *printer, const xp_sample *rows, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        __builtin_prefetch(known_place(printer, &rows[i]));
    for (uint32_t i = 0; i < count; i++) {
        const xp_place_text *place = known_place(printer, &rows[i]);
        if (place)
            __builtin_prefetch(place->text);
    }
}

void xp_print_code(xp_printer *printer, const xp_printer_event *event, xp_sample *row,
                   xp_output *output) {
    xp_look *look = &printer->looks.items[event->look];
    if (!look->call_chain) {
        put_place(printer, look, row->location, row->ip, output);
        return;
    }
    xp_put_char(output, '\n');
    if (printer->options.no_frames)
        return;
    const uint64_t *addresses;
    const xp_stack *stack = xp_printer_frames(printer, row, &addresses);
    for (uint32_t i = 0; i < stack->count; i++)
        if (put_place(printer, look, stack->locations[i], addresses[i], output))
            break;
}
