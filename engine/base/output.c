#include "base/output.h"

#include <stdio.h>

#include "base/memory.h"
#include "xperf/file.h"

enum { WRITE_SIZE = 1 << 16 };

void xp_output_init(xp_output *output, int fd) {
    *output = (xp_output){.fd = fd};
}

void xp_output_deinit(xp_output *output) {
    free(output->bytes);
    xp_error_free(output->error);
    xp_output_init(output, -1);
}

static void drain(xp_output *output) {
    if (output->fd < 0)
        return;
    if (!output->error)
        output->error = xp_write_all(output->fd, output->bytes, output->size);
    output->size = 0;
}

void xp_output_make_room(xp_output *output, size_t size) {
    drain(output);
    size_t needed = output->size + size + 1;
    if (output->fd >= 0 && needed < WRITE_SIZE)
        needed = WRITE_SIZE;
    output->bytes = xp_reserve(output->bytes, &output->capacity, needed, 1);
}

void xp_output_write(xp_output *output, const void *bytes, size_t size) {
    if (size)
        xp_put(output, bytes, size);
}

xp_error *xp_output_flush(xp_output *output) {
    drain(output);
    xp_error *error = output->error;
    output->error = NULL;
    return error;
}

void xp_put_format(xp_output *output, const char *format, ...) {
    for (size_t room = 128;;) {
        va_list args;
        va_start(args, format);
        int length = vsnprintf(xp_output_room(output, room), room, format, args);
        va_end(args);
        if (length < (long)room) {
            output->size += length > 0 ? length : 0;
            return;
        }
        room = (size_t)length + 1;
    }
}
