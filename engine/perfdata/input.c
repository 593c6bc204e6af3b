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

enum {
    SMALLEST_READ = 1 << 16,
    MOST_MAPPED_AHEAD = 48 << 20,
    // A piece runs on by more than a record, so that the next one can start on a huge page.
    PIECE_SIZE = XP_HUGE_PAGE,
    PIECE_OVERLAP = 1 << 16,
};

xp_error *xp_input_open(xp_input *input, int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return xp_error_system(errno, "cannot read");
    input->stream = S_ISREG(status.st_mode) ? -1 : fd;
    if (input->stream >= 0)
        fcntl(fd, F_SETPIPE_SZ, XP_BLOCK_SIZE);
    else
        xp_input_select(input, (xp_file_part){fd, 0, status.st_size});
    return NULL;
}

xp_error *xp_input_adopt(xp_input *input, int fd) {
    *XP_APPEND(input->own_files) = fd;
    return xp_input_open(input, fd);
}

static void leave_piece(xp_input *input) {
    // With no rounds to go by, a whole file is indexed before any of it is used.
    if (input->span.block && !xp_block_is_on_heap(input->span.block) &&
        atomic_load(&input->held_bytes) > MOST_MAPPED_AHEAD)
        xp_block_set_aside(input->span.block);
    xp_block_release(input->span.block);
}

void xp_input_select(xp_input *input, xp_file_part part) {
    leave_piece(input);
    input->span = (xp_span){0};
    input->part = part;
    input->end_offset = part.offset;
}

void xp_input_extend(xp_input *input, uint64_t end, bool last) {
    if (end > input->part.offset + input->part.size)
        input->part.size = end - input->part.offset;
    input->grows = !last;
}

static xp_read_status map_more(xp_input *input, size_t size) {
    uint64_t at = xp_input_offset(input), stop = input->part.offset + input->part.size;
    if (input->error)
        return XP_READ_END;
    if (input->end_offset == stop)
        return input->grows ? XP_READ_IDLE : XP_READ_END;
    uint64_t start = at - at % PIECE_SIZE, end = start + PIECE_SIZE + PIECE_OVERLAP;
    end = at + size > end ? at + size : end;
    end = end < stop ? end : stop;
    xp_block *block;
    input->error = xp_block_map((xp_file_part){input->part.fd, start, end - start},
                                &input->held_bytes, &block);
    if (input->error)
        return XP_READ_END;
    leave_piece(input);
    input->span = (xp_span){block, block->bytes + (at - start), block->bytes + (end - start)};
    input->end_offset = end;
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

xp_error *xp_input_spool(xp_input *input) {
    int copy = memfd_create("recording", MFD_CLOEXEC);
    if (copy < 0)
        return xp_error_system(errno, "cannot buffer it");
    for (xp_span *span = &input->span; xp_input_need(input, 1, UINT64_MAX) == XP_READ_OK;
         span->at = span->end) {
        xp_error *error = xp_write_all(copy, span->at, span->end - span->at);
        if (error) {
            close(copy);
            return error;
        }
    }
    return xp_input_adopt(input, copy);
}

void xp_input_deinit(xp_input *input) {
    xp_block_release(input->span.block);
    for (size_t i = 0; i < input->own_files.count; i++)
        close(input->own_files.items[i]);
    free(input->own_files.items);
    xp_error_free(input->error);
}
