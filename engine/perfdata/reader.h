#pragma once
// Yields a recording's records in file order: whole, uncompressed and in our byte order.

#include <zstd.h>

#include "perfdata/format.h"
#include "perfdata/header.h"

typedef struct xp_reader {
    xp_header header;
    xp_input input;
    xp_span inflated, converted;
    xp_span *fast; // where the next record is, if it needs no more than stepping over
    ZSTD_DStream *zstd;
    ZSTD_inBuffer compressed;
    bool inflating;
    uint64_t compressed_bytes, inflated_bytes;
    uint64_t skipping; // bytes of hardware trace still to pass over
    uint64_t trace_bytes;
    char *folder; // of a recording made with --threads
    unsigned next_part;
    bool sealed; // the header no longer changes, so other threads may read it
    bool ended;
    char *damage; // why the records end early
} xp_reader;

// The caller keeps `fd` open while it reads. `folder` is given if `fd` is the `data` file in one.
xp_error *xp_reader_init(xp_reader *reader, int fd, const char *folder);
void xp_reader_deinit(xp_reader *reader);

// Ends the records here. The first problem stands, and gets the offset added.
xp_read_status xp_reader_stop(xp_reader *reader, const char *problem);

// The record stays valid until the next call, or for as long as `*block` is held.
xp_read_status xp_reader_next_slowly(xp_reader *reader, uint64_t deadline, const uint8_t **record,
                                     xp_block **block);

static inline xp_read_status xp_reader_next(xp_reader *reader, uint64_t deadline,
                                            const uint8_t **record, xp_block **block) {
    xp_span *span = reader->fast;
    size_t left = span->end - span->at;
    if (left >= 8) {
        size_t size = xp_load16(span->at + 6);
        if (xp_load32(span->at) - 1 < XP_RECORD_ATTR - 1 && size >= 8 && size <= left) {
            *record = span->at;
            *block = span->block;
            span->at += size;
            return XP_READ_OK;
        }
    }
    return xp_reader_next_slowly(reader, deadline, record, block);
}
