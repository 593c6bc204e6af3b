#pragma once
// Files from the servers in DEBUGINFOD_URLS.

#include "symbols/object.h"

typedef enum xp_served_file { XP_SERVED_BINARY, XP_SERVED_DEBUG_FILE } xp_served_file;

// Returns the file's path in the client's cache, which the caller frees; or NULL. A live session
// only looks in that cache. Any other says on standard error what it is waiting for, and asks a
// server that has stalled nothing more.
char *xp_debuginfod_fetch(xp_object *object, xp_served_file which, const xp_build_id *id);
bool xp_debuginfod_is_set(void);
