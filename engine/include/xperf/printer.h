#pragma once
#include "xperf/output.h"
#include "xperf/reshape.h"
#include "xperf/session.h"
#include "xperf/tracepoints.h"

// Writes the rows of a session as `perf script` does.
typedef struct xp_printer xp_printer;

// What `-F` names, in the order of a line.
typedef enum xp_line_field {
    XP_LINE_COMM = 1 << 0,
    XP_LINE_PID = 1 << 1,
    XP_LINE_TID = 1 << 2,
    XP_LINE_CPU = 1 << 3,
    XP_LINE_MISC = 1 << 4,
    XP_LINE_TOD = 1 << 5,
    XP_LINE_TIME = 1 << 6,
    XP_LINE_PERIOD = 1 << 7,
    XP_LINE_EVENT = 1 << 8,
    XP_LINE_TRACE = 1 << 9,
    XP_LINE_ADDR = 1 << 10,
    XP_LINE_DATA_SRC = 1 << 11,
    XP_LINE_WEIGHT = 1 << 12,
    XP_LINE_INS_LAT = 1 << 13,
    XP_LINE_RETIRE_LAT = 1 << 14,
    XP_LINE_CGROUP = 1 << 15,
    XP_LINE_IP = 1 << 16,
    XP_LINE_SYM = 1 << 17,
    XP_LINE_SYMOFF = 1 << 18,
    XP_LINE_DSO = 1 << 19,
    XP_LINE_DSOFF = 1 << 20,
    XP_LINE_SRCLINE = 1 << 21,
    XP_LINE_IREGS = 1 << 22,
    XP_LINE_UREGS = 1 << 23,
    XP_LINE_BRSTACK = 1 << 24,
    XP_LINE_BRSTACKSYM = 1 << 25,
    XP_LINE_BRSTACKOFF = 1 << 26,
    XP_LINE_PHYS_ADDR = 1 << 27,
    XP_LINE_DATA_PAGE_SIZE = 1 << 28,
    XP_LINE_CODE_PAGE_SIZE = 1 << 29,
} xp_line_field;

// How one event's rows look. With no fields its samples are not printed.
typedef struct xp_line_style {
    uint32_t fields;
    bool call_chain, inlines;
    bool names_addr;   // `addr` is followed by its symbol and object
    const char *label; // what the event field prints
    const xp_tracepoint *tracepoint;
} xp_line_style;

typedef enum xp_time_base {
    XP_TIME_RECORDED,
    XP_TIME_SINCE_FIRST,
    XP_TIME_SINCE_LAST
} xp_time_base;

// No string is copied, so they have to outlive the printer.
typedef struct xp_printer_options {
    xp_time_base time_base;
    bool nanoseconds, full_source_path;
    bool no_frames;                      // call chains are empty
    uint64_t wall_clock, recorded_clock; // one moment on both clocks, for the time of day
    const char *register_names[64];      // NULL where unknown
    const char *const *last_functions;   // a call chain stops after one of these; ends in NULL
    xp_reshaper *reshaper;               // if the batches have been through one
} xp_printer_options;

xp_printer *xp_printer_new(xp_session *session, const xp_printer_options *options);
void xp_printer_free(xp_printer *printer);
void xp_printer_style(xp_printer *printer, uint32_t event, const xp_line_style *style);
// Prints rows of the current batch: samples, and the other records that the session delivers.
void xp_printer_print(xp_printer *printer, xp_sample *rows, uint32_t count, xp_output *output);
// Only what comes before a row's period, to start a further line about it.
void xp_printer_start_line(xp_printer *printer, const xp_sample *row, xp_output *output);

// It keeps text by the session's ids, and has to be told when those change.
void xp_printer_forget_places(xp_printer *printer);
