#include "perfdata/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "xperf/file.h"

enum { SMALLEST_READ = 1 << 16, MAX_RESIDENT = 48 << 20 };

xp_error *xp_input_open(xp_input *input, int fd, xp_bytes *file) {
    struct stat status;
    *file = (xp_bytes){0};
    if (fstat(fd, &status) < 0)
        return xp_error_system(errno, "cannot read");
    input->stream = S_ISREG(status.st_mode) ? -1 : fd;
    if (input->stream >= 0) {
        fcntl(fd, F_SETPIPE_SZ, XP_BLOCK_SIZE);
    } else if (status.st_size > 0) {
        void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (bytes == MAP_FAILED)
            return xp_error_system(errno, "cannot map it (a limit set with 'ulimit -v' has to "
                                          "exceed the file's size)");
        *file = *XP_APPEND(input->files) = (xp_bytes){bytes, status.st_size};
    }
    return NULL;
}

void xp_input_select(xp_input *input, xp_bytes part, uint64_t offset) {
    xp_block_release(input->span.block);
    input->span = (xp_span){NULL, (uint8_t *)part.bytes, (uint8_t *)part.bytes};
    input->stop = part.size ? part.bytes + part.size : part.bytes;
    input->end_offset = offset;
}

static xp_read_status map_more(xp_input *input, size_t size) {
    xp_span *span = &input->span;
    size_t left = input->stop - span->at, wanted = size > XP_BLOCK_SIZE ? size : XP_BLOCK_SIZE;
    if (span->end == input->stop)
        return XP_READ_END;
    // With no rounds to go by, a whole file is indexed before any of it is used.
    if (span->block && atomic_load(&input->held_bytes) > MAX_RESIDENT)
        xp_block_evict(span->block);
    xp_block_release(span->block);
    span->block = xp_block_new(span->at, wanted < left ? wanted : left, &input->held_bytes);
    input->end_offset += span->at + span->block->size - span->end;
    span->end = span->at + span->block->size;
    return XP_READ_OK;
}

static xp_read_status read_more(xp_input *input, uint64_t deadline) {
    uint64_t now = xp_monotonic_ns();
    int wait_ms = now < deadline ? (int)((deadline - now) / 1000000) + 1 : 0;
    if (deadline == UINT64_MAX)
        wait_ms = -1;
    if (poll(&(struct pollfd){input->stream, POLLIN, 0}, 1, wait_ms) <= 0)
        return wait_ms < 0 ? XP_READ_OK : XP_READ_IDLE;
    size_t room = xp_span_reserve(&input->span, SMALLEST_READ, &input->held_bytes);
    ssize_t got = read(input->stream, input->span.end, room);
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return XP_READ_OK;
    if (got < 0 && !input->error)
        input->error = xp_error_system(errno, "cannot read");
    if (got <= 0)
        return XP_READ_END;
    input->span.end += got;
    input->end_offset += got;
    return XP_READ_OK;
}

xp_read_status xp_input_need(xp_input *input, size_t size, uint64_t deadline) {
    xp_read_status status = XP_READ_OK;
    while (status == XP_READ_OK && (size_t)(input->span.end - input->span.at) < size)
        status = input->stream < 0 ? map_more(input, size) : read_more(input, deadline);
    return status;
}

xp_error *xp_input_spool(xp_input *input, xp_bytes *file) {
    int copy = memfd_create("recording", MFD_CLOEXEC);
    xp_error *error = copy < 0 ? xp_error_system(errno, "cannot buffer it") : NULL;
    for (xp_span *span = &input->span; !error && xp_input_need(input, 1, UINT64_MAX) == XP_READ_OK;
         span->at = span->end)
        error = xp_write_all(copy, span->at, span->end - span->at);
    if (!error)
        error = xp_input_open(input, copy, file);
    if (copy >= 0)
        close(copy);
    return error;
}

void xp_input_deinit(xp_input *input) {
    xp_block_release(input->span.block);
    for (size_t i = 0; i < input->files.count; i++)
        munmap((void *)input->files.items[i].bytes, input->files.items[i].size);
    free(input->files.items);
    xp_error_free(input->error);
}
