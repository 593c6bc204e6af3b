#pragma once
#include "xperf/printer.h"

// Writes a row of CSV, or a line of JSON, for each sample.
typedef struct xp_row_writer xp_row_writer;

typedef enum xp_row_source {
    XP_ROW_LINE_FIELD, // one of the fields of a printer's lines
    XP_ROW_STACK,      // the names of its frames, outermost first
    XP_ROW_HOST,       // the machine that the recording was made on
    XP_ROW_TRACE_FIELD,
} xp_row_source;

typedef struct xp_row_column {
    const char *name;
    xp_row_source source;
    xp_line_field field;
    const xp_trace_field *const *trace_fields; // by event; NULL where it has none
} xp_row_column;

// The printer's styles say which fields each event has, and their labels are the events' names.
// The printer and the columns have to outlive the writer.
xp_row_writer *xp_row_writer_new(xp_printer *printer, const xp_row_column *columns, size_t count,
                                 bool is_json);
void xp_row_writer_free(xp_row_writer *self);
// The heading of a CSV file.
void xp_row_writer_start(xp_row_writer *self, xp_output *output);
// Takes the samples of the session's current batch.
void xp_row_writer_write(xp_row_writer *self, xp_sample *rows, uint32_t count, xp_output *output);
// For when the session's ids have changed.
void xp_row_writer_forget(xp_row_writer *self);
