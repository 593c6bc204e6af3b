#pragma once
// The bytes of a recording: mapped if it is a file, read as they come if it is a pipe.

#include "perfdata/block.h"
#include "xperf/error.h"
#include "xperf/recording.h"

typedef struct xp_input {
    xp_span span;
    uint64_t end_offset; // of `span.end`, in the input
    atomic_size_t held_bytes;
    int stream;          // the descriptor of a pipe, else -1
    const uint8_t *stop; // in a file, where its records end
    struct {
        xp_bytes *items;
        size_t count, capacity;
    } files;
    xp_error *error; // why a pipe ended
} xp_input;

typedef enum xp_read_status { XP_READ_OK, XP_READ_IDLE, XP_READ_END } xp_read_status;

// Takes a pipe as the stream, or maps a file and returns its bytes. Files stay mapped to the end.
xp_error *xp_input_open(xp_input *input, int fd, xp_bytes *file);
// Reads a part of a mapped file from now on.
void xp_input_select(xp_input *input, xp_bytes part, uint64_t offset);
// Saves the rest of the stream, for the file format, whose description comes last.
xp_error *xp_input_spool(xp_input *input, xp_bytes *file);
// Makes `size` unread bytes available, waiting for a pipe until `deadline` on the monotonic clock.
xp_read_status xp_input_need(xp_input *input, size_t size, uint64_t deadline);
void xp_input_deinit(xp_input *input);

static inline uint64_t xp_input_offset(const xp_input *input) {
    return input->end_offset - (input->span.end - input->span.at);
}
