#pragma once
#include "xperf/symbols.h"

typedef enum xp_served_file { XP_SERVED_BINARY, XP_SERVED_DEBUG_FILE } xp_served_file;

// Downloads a file of a build, but only if the user has set DEBUGINFOD_URLS. Returns the local
// path, which the caller frees, or NULL.
char *xp_debuginfod_fetch(xp_served_file which, const xp_build_id *id);
