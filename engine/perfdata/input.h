#pragma once
// The bytes of a recording: mapped if it is a file, read as they come if it is a pipe.

#include "perfdata/block.h"

typedef struct xp_input {
    xp_span span;
    uint64_t end_offset; // of `span.end`, in the input
    atomic_size_t held_bytes;
    int stream;        // the descriptor of a pipe, else -1
    xp_file_part part; // of a file: what is being read
    bool grows;        // more will be added to that
    struct {
        int *items;
        size_t count, capacity;
    } own_files;
    xp_error *error; // why it ended
} xp_input;

typedef enum xp_read_status { XP_READ_OK, XP_READ_IDLE, XP_READ_END } xp_read_status;

// Starts on a pipe, or on the whole of a file. `fd` has to stay open until xp_input_deinit.
xp_error *xp_input_open(xp_input *input, int fd);
// The same, but it takes over `fd`.
xp_error *xp_input_adopt(xp_input *input, int fd);
// Reads this part of a file from now on.
void xp_input_select(xp_input *input, xp_file_part part);
// For a file that is being written: its records now end at this offset, and may go on unless it is
// the `last`. Until then, running out of them is XP_READ_IDLE.
void xp_input_extend(xp_input *input, uint64_t end, bool last);
// Makes a file of the rest of the stream, for the file format, whose description comes last.
xp_error *xp_input_spool(xp_input *input);
// Makes `size` unread bytes available, waiting for a pipe until `deadline` on the monotonic clock.
xp_read_status xp_input_need(xp_input *input, size_t size, uint64_t deadline);
void xp_input_deinit(xp_input *input);

static inline uint64_t xp_input_offset(const xp_input *input) {
    return input->end_offset - (input->span.end - input->span.at);
}
