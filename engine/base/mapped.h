#pragma once
// Reading a mapped file past the point at which it has been truncated raises SIGBUS.
//
// An input, such as a recording, is of no use once that has happened, so xperf ends with a message.
// But the binaries that libelf maps belong to the workload, which may do as it likes with them.
// What is gone from those reads as zeros, and their readers check afterwards that they did not
// change.

#include <stddef.h>
#include <sys/types.h>

// Installs the handler.
void xp_handle_truncated_files(void);

// Maps part of an input for reading. `flags` are added to mmap's. NULL, with errno, on failure.
void *xp_map_input(int fd, off_t offset, size_t size, int flags);
void xp_unmap_input(const void *bytes, size_t size);
