#pragma once
// The names of an object of the kind XP_DSO_RUNTIME. It has no file: the recording's records give
// it each function, and an offset in it stands for a function and a line.

#include "xperf/symbols.h"

// Returns the offset. `file` may be empty, and `line` 0.
uint64_t xp_dso_add_runtime_frame(xp_dso *dso, const char *function, const char *file,
                                  uint32_t line);
xp_source_frame xp_runtime_source(xp_dso *dso, uint64_t offset);
