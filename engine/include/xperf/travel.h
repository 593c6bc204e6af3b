#pragma once
#include "xperf/writer.h"

// Stores at the end of a recording the names, unwind rules and source lines that its samples need,
// so that it reads the same with no binaries.
typedef struct xp_namer xp_namer;

// For a writer that has not begun. Free the namer before it, and after its recorder has stopped.
xp_error *xp_namer_new(xp_writer *writer, xp_namer **namer);
// Once only: after a file is finished, or before a pipe is. After a failure the recording is still
// whole.
xp_error *xp_namer_store(xp_namer *namer);
void xp_namer_free(xp_namer *namer);
