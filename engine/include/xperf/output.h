#pragma once
#include <stddef.h>

#include "xperf/error.h"

// Buffered bytes on their way to a descriptor. With no descriptor the buffer just grows, which
// makes it a string builder. After a failed write, further bytes are dropped.
typedef struct xp_output {
    char *bytes;
    size_t size, capacity;
    int fd; // -1 for none
    xp_error *error;
} xp_output;

void xp_output_init(xp_output *output, int fd);
void xp_output_deinit(xp_output *output);
void xp_output_write(xp_output *output, const void *bytes, size_t size);
// Hands over the first failure since the last call.
xp_error *xp_output_flush(xp_output *output);
