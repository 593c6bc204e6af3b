#pragma once
#include "xperf/symbols.h"

// Downloads the "executable" or the "debuginfo" of a build, but only if the user has set
// DEBUGINFOD_URLS. Returns the local path, which the caller frees, or NULL.
char *xp_debuginfod_fetch(const char *what, const xp_build_id *id);
