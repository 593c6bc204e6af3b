#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/error.h"

// Opens a path that came from a recording or another untrusted place: only if it is a regular
// file, and without blocking. Returns -1 and sets errno otherwise.
int xp_open_regular(const char *path);

// Reads to the end of `fd`, which stays open. The bytes end in an extra NUL; free them with
// xp_free.
xp_error *xp_read_all(int fd, char **bytes, size_t *size);
// The same for a path that xp_open_regular accepts; NULL if it cannot be read.
char *xp_read_regular(const char *path, size_t *size);
xp_error *xp_write_all(int fd, const void *bytes, size_t size);
void xp_free(void *memory);

typedef struct xp_file_status {
    bool regular, directory, pipe;
    uint32_t mode, owner, group;
    uint64_t size, device, inode;
    int64_t modified;     // seconds since 1970
    uint32_t modified_ns; // within that second
} xp_file_status;

// Follows symbolic links. False if there is no such file.
bool xp_file_status_of(const char *path, xp_file_status *status);
// The names in a folder, sorted, each followed by '/'; NULL if it cannot be read. Free with
// xp_free.
char *xp_list_folder(const char *path);
