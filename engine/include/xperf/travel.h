#pragma once
#include "xperf/writer.h"

// Appends to a finished file the names, unwind rules and source lines that its samples need, so
// that it reads the same with no binaries. Does nothing to a pipe. After a failure the recording
// is still whole.
xp_error *xp_store_symbols(xp_writer *writer);
