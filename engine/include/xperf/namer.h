#pragma once
#include "xperf/writer.h"

// Stores in a recording the names, unwind rules and source lines that its samples need, so that it
// reads the same with no binaries. It reads the recording while that is written, on a thread of its
// own, so that binaries need not be held until the end, and a killed recorder leaves its names.
typedef struct xp_namer xp_namer;

// For a writer that has not begun. Free the namer before it, and after its recorder has stopped.
xp_error *xp_namer_new(xp_writer *writer, xp_namer **namer);
// For when the last record has been flushed, and before a file is finished.
void xp_namer_stop(xp_namer *namer);
// Once only, after that: when a file has been finished, or before a pipe is. After a failure the
// recording is still whole. A file `of_series` gets no lines from the system's debug packages,
// since unpacking those for each file would be most of what a recorder that always runs costs.
xp_error *xp_namer_store(xp_namer *namer, bool of_series);
void xp_namer_free(xp_namer *namer);
