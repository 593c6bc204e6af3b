#pragma once
#include "xperf/error.h"
#include <stdbool.h>

// A named output that appears whole or not at all: an earlier file stays until the commit. Devices
// and pipes are written directly. A symbolic link is followed only if the caller or root made it.
typedef struct xp_destination {
    int fd;
    char *path;      // NULL when writing directly
    char *temporary; // NULL while the file has no name
} xp_destination;

xp_error *xp_destination_open(xp_destination *destination, const char *path, unsigned mode,
                              bool append);
// Puts the file in place. The descriptor stays open and writable.
xp_error *xp_destination_commit(xp_destination *destination);
// The same, but an earlier file of that name becomes NAME.old.
xp_error *xp_destination_commit_keeping(xp_destination *destination);
// Whether a path leads to the file. Others may move or delete it while it is being written.
bool xp_destination_is_at(const xp_destination *destination, const char *path);
// Renames the file from the path that it was committed to, and replaces no other: that fails with
// EEXIST. If it is no longer there, the new name is given to a copy.
xp_error *xp_destination_move(const xp_destination *destination, const char *from, const char *to);
// Discards what was not committed.
void xp_destination_close(xp_destination *destination);
