#pragma once
// What the files of this folder share.

#include "base/arena.h"
#include "base/output.h"
#include "xperf/printer.h"
#include "xperf/text.h"

typedef struct xp_printer_event {
    xp_line_style style;
    size_t label_size;
    uint32_t look; // an index into the printer's `looks`
} xp_printer_event;

// The text of one location, as last printed.
typedef struct xp_place_text {
    char *text;
    uint64_t address;
    uint32_t size;
    bool ends_chain;
} xp_place_text;

// The texts of locations under one choice of fields, by location id.
typedef struct xp_look {
    uint32_t fields;
    bool call_chain, inlines;
    xp_place_text *places;
    size_t capacity;
} xp_look;

struct xp_printer {
    xp_session *session;
    xp_printer_options options;
    struct {
        xp_printer_event *items;
        size_t count, capacity;
    } events;
    struct {
        xp_look *items;
        size_t count, capacity;
    } looks;
    xp_arena place_texts;
    size_t place_text_bytes;
    xp_output scratch;
    uint64_t base_time;
    size_t data_source_width;
};

static inline void xp_put_name(xp_output *output, const char *name) {
    xp_text_put_inert(output, name, strlen(name));
}

static inline const xp_stack *xp_printer_frames(const xp_printer *printer, const xp_sample *row,
                                                const uint64_t **addresses) {
    xp_reshaper *reshaper = printer->options.reshaper;
    return reshaper ? xp_reshaped_frames_of(reshaper, row, addresses)
                    : xp_session_frames_of(printer->session, row, addresses);
}

// perf gives a module's path only if it knows the module's build-id.
static inline const char *xp_printed_path(const xp_dso *dso) {
    const xp_dso_identity *object = &dso->identity;
    return object->kind == XP_DSO_MODULE && !object->build_id.size ? object->name : object->path;
}

// A time on the base that the options ask for. It has to be called once for each line.
static inline uint64_t xp_printed_time(xp_printer *printer, uint64_t time) {
    if (printer->options.time_base == XP_TIME_RECORDED)
        return time;
    uint64_t base = printer->base_time ? printer->base_time : time;
    printer->base_time = printer->options.time_base == XP_TIME_SINCE_LAST ? time : base;
    return time > base ? time - base : 0;
}

void xp_print_misc(const xp_sample *row, xp_output *output);
void xp_print_trace(xp_printer *printer, const xp_line_style *style, const xp_sample *row,
                    xp_output *output);
// The fields before the period, for a thread of the name `comm`.
void xp_print_line_start(xp_printer *printer, const xp_printer_event *event, const xp_sample *row,
                         uint32_t comm, xp_output *output);
void xp_print_record(xp_printer *printer, const xp_printer_event *event, const xp_sample *row,
                     xp_output *output);

uint32_t xp_printer_look(xp_printer *printer, const xp_line_style *style);
void xp_prefetch_places(const xp_printer *printer, const xp_sample *rows, uint32_t count);
// The sample's address, or its call chain.
void xp_print_code(xp_printer *printer, const xp_printer_event *event, xp_sample *row,
                   xp_output *output);
void xp_print_symbol(xp_printer *printer, uint32_t location, bool with_offset, xp_output *output);
// In brackets, after a space.
void xp_print_object(xp_printer *printer, uint32_t location, uint32_t fields, xp_output *output);

void xp_print_branches(xp_printer *printer, uint32_t fields, const xp_sample *row,
                       xp_output *output);
void xp_print_registers(const xp_printer *printer, const uint8_t *values, uint64_t mask,
                        unsigned abi, xp_output *output);
// Padded to `*width`, the widest so far.
void xp_print_data_source(uint64_t source, size_t *width, xp_output *output);
void xp_print_page_size(uint64_t size, xp_output *output);
