// The end of a recording that holds the stored chunks: a zstd frame, and a footer. A recorder that
// was killed leaves only the frames that it sent ahead, in the marks between its rounds.
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/memory.h"
#include "perfdata/format.h"
#include "symbols/stored.h"
#include "xperf/file.h"
#include "xperf/signals.h"

#define MAGIC "XPERFSYM"
enum { VERSION = 1, FOOTER_SIZE = 24, LARGEST = 1 << 30, LARGEST_RATIO = 1 << 10 };
// A pipe takes a record of this size whole or not at all.
enum { GAP = sizeof(struct perf_event_header), PIECE_SIZE = PIPE_BUF - GAP, STALL_MS = 500 };

void xp_stored_compress(xp_output *frames, const xp_output *chunks) {
    size_t room = ZSTD_compressBound(chunks->size);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size =
        ZSTD_compress2(context, xp_output_room(frames, room), room, chunks->bytes, chunks->size);
    ZSTD_freeCCtx(context);
    frames->size += ZSTD_isError(size) ? 0 : size;
}

static void pack(xp_output *packed, const xp_output *chunks, uint32_t piece_size) {
    xp_stored_compress(packed, chunks);
    xp_stored_put(packed, packed->size, 8);
    xp_stored_put(packed, VERSION, 4);
    xp_stored_put(packed, piece_size, 4);
    xp_put_string(packed, MAGIC);
}

static xp_error *append_whole(int fd, const xp_output *packed) {
    off_t end = lseek(fd, 0, SEEK_END);
    xp_error *error = xp_write_all(fd, packed->bytes, packed->size);
    if (error && ftruncate(fd, end) != 0)
        error = xp_error_wrap(error, "unused bytes are left at its end");
    return error;
}

// Every reader of the pipe format passes over what a round's mark holds.
static xp_error *append_piece(int fd, const char *bytes, size_t size) {
    struct {
        struct perf_event_header header;
        char body[PIECE_SIZE];
    } record = {.header = {XP_RECORD_FINISHED_ROUND, 0, GAP + size + -size % 8}};
    memcpy(record.body + -size % 8, bytes, size);
    for (int ready; (ready = poll(&(struct pollfd){fd, POLLOUT, 0}, 1, STALL_MS)) <= 0;)
        if (!ready && xp_interrupted())
            return xp_error_new("the reader has stalled");
    return xp_write_all(fd, &record, record.header.size);
}

xp_error *xp_stored_append(int fd, const xp_output *chunks, bool in_records) {
    XP_CLEANUP(xp_output_deinit) xp_output packed = {.fd = -1};
    pack(&packed, chunks, in_records ? PIECE_SIZE : 0);
    if (!in_records)
        return append_whole(fd, &packed);
    xp_error *error = NULL;
    for (size_t at = 0, size; at < packed.size && !error; at += size) {
        size = (packed.size - at - 1) % PIECE_SIZE + 1;
        error = append_piece(fd, packed.bytes + at, size);
    }
    return error;
}

// The frame, with the footer after it; NULL if there is none.
static uint8_t *read_frame(int fd, uint64_t *frame_size) {
    struct stat status;
    uint8_t footer[FOOTER_SIZE];
    if (fstat(fd, &status) != 0 || status.st_size < FOOTER_SIZE ||
        pread(fd, footer, sizeof footer, status.st_size - sizeof footer) != sizeof footer ||
        memcmp(footer + 16, MAGIC, 8) != 0)
        return NULL;
    xp_cursor fields = xp_stored_cursor(footer, sizeof footer);
    *frame_size = xp_cursor_u64(&fields);
    uint32_t version = xp_cursor_u32(&fields), piece = xp_cursor_u32(&fields);
    if (version != VERSION || *frame_size > LARGEST || (piece && piece < FOOTER_SIZE))
        return NULL;
    uint64_t size = *frame_size + FOOTER_SIZE, gaps = piece ? (size - 1) / piece : 0;
    uint64_t span = size + GAP * gaps;
    if (span > (uint64_t)status.st_size)
        return NULL;
    uint8_t *bytes = xp_alloc(span, 1);
    if (pread(fd, bytes, span, status.st_size - span) != (ssize_t)span) {
        free(bytes);
        return NULL;
    }
    for (uint64_t at = size - gaps * piece, passed = 1; at < size; at += piece, passed++)
        memmove(bytes + at, bytes + at + GAP * passed, piece);
    return bytes;
}

// Unpacks one frame after another, as far as they are sound.
static size_t unpack_frames(const uint8_t *frames, size_t size, uint8_t **chunks) {
    size_t total = 0, capacity = 0;
    for (size_t at = 0, packed; at < size; at += packed) {
        packed = ZSTD_findFrameCompressedSize(frames + at, size - at);
        uint64_t whole = ZSTD_getFrameContentSize(frames + at, size - at);
        if (ZSTD_isError(packed) || whole > LARGEST - total || whole > packed * LARGEST_RATIO)
            break;
        *chunks = xp_reserve(*chunks, &capacity, total + whole + 1, 1);
        if (ZSTD_decompress(*chunks + total, whole, frames + at, packed) != whole)
            break;
        total += whole;
    }
    return total;
}

size_t xp_stored_unpack(int fd, uint8_t **chunks) {
    uint64_t size;
    XP_AUTOFREE uint8_t *frame = read_frame(fd, &size);
    return frame ? unpack_frames(frame, size, chunks) : 0;
}

// Adds what the marks among some records hold. Returns the size of those that are whole.
static size_t gather_from_marks(xp_cursor records, xp_output *frames) {
    for (const uint8_t *first = records.at;;) {
        size_t whole = records.at - first;
        uint32_t type = xp_cursor_u32(&records);
        xp_cursor_u16(&records);
        xp_cursor body = xp_cursor_slice(&records, xp_cursor_u16(&records) - (uint64_t)GAP);
        if (records.overrun)
            return whole;
        if (type != XP_RECORD_FINISHED_ROUND || xp_cursor_u64(&body) != XP_EARLY_NAMES_MAGIC)
            continue;
        xp_cursor piece = xp_cursor_slice(&body, xp_cursor_u64(&body));
        xp_put(frames, piece.at, xp_cursor_left(&piece));
    }
}

size_t xp_stored_unpack_early(int fd, uint64_t records_at, uint8_t **chunks) {
    enum { STEP = 256 << 10 };
    XP_AUTOFREE uint8_t *bytes = xp_resize(NULL, STEP, 1);
    XP_CLEANUP(xp_output_deinit) xp_output frames = {.fd = -1};
    for (size_t whole = 1; whole && frames.size < LARGEST; records_at += whole) {
        ssize_t got = pread(fd, bytes, STEP, (off_t)records_at);
        whole = gather_from_marks(xp_cursor_over(bytes, got > 0 ? got : 0, false), &frames);
    }
    return unpack_frames((const uint8_t *)frames.bytes, frames.size, chunks);
}
