#include "perfdata/reader.h"

#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"
#include "perfdata/format.h"
#include "perfdata/swap.h"
#include "xperf/file.h"

enum {
    AUXTRACE_RECORD_SIZE = 48,
    MAX_RECORD_TYPE = 1 << 16, // simpleperf's own types start at 32768
    MAX_TRACING_DATA = 256 << 20,
    SMALLEST_INFLATE = 1 << 17,
    // Stack dumps that never change shrink about 2,000 times; zstd can do 32,000.
    FREE_INFLATION = 64 << 20,
    LARGEST_RATIO = 4096,
};

typedef struct raw_record {
    uint32_t type;
    size_t size;
} raw_record;

static xp_error *read_start(xp_reader *reader) {
    xp_input *input = &reader->input;
    xp_recording *recording = &reader->header.recording;
    bool whole = xp_input_need(input, XP_PIPE_HEADER_SIZE, UINT64_MAX) == XP_READ_OK;
    if (input->error)
        return xp_error_new("%s", input->error->message);
    if (!input->end_offset)
        return xp_error_new("it is empty; record again");
    uint64_t magic = whole ? xp_load64(input->span.at) : 0;
    recording->swapped = magic == __builtin_bswap64(XP_FILE_MAGIC);
    if (magic != XP_FILE_MAGIC && !recording->swapped)
        return xp_error_new("it is not a recording: there is no PERFILE2 at offset 0; name a file "
                            "that 'xperf record' or 'perf record' wrote");
    xp_cursor size = xp_cursor_over(input->span.at + 8, 8, recording->swapped);
    recording->piped = xp_cursor_u64(&size) == XP_PIPE_HEADER_SIZE;
    if (recording->piped) {
        input->span.at += XP_PIPE_HEADER_SIZE;
        return NULL;
    }
    xp_error *error = input->stream >= 0 ? xp_input_spool(input) : NULL;
    if (!error)
        error = xp_error_wrap(xp_header_read_file(&reader->header, input), "damaged");
    reader->sealed = true;
    return error;
}

xp_error *xp_reader_init(xp_reader *reader, int fd, const char *folder) {
    *reader = (xp_reader){.folder = folder ? xp_strdup(folder) : NULL};
    reader->fast = &reader->converted;
    xp_error *error = xp_input_open(&reader->input, fd);
    return error ? error : read_start(reader);
}

void xp_reader_deinit(xp_reader *reader) {
    xp_block_release(reader->inflated.block);
    xp_block_release(reader->converted.block);
    xp_header_deinit(&reader->header);
    xp_input_deinit(&reader->input);
    ZSTD_freeDStream(reader->zstd);
    free(reader->folder);
    free(reader->damage);
}

xp_read_status xp_reader_stop(xp_reader *reader, const char *problem) {
    if (problem && !reader->damage)
        reader->damage =
            xp_format("%s at offset %" PRIu64, problem, xp_input_offset(&reader->input));
    reader->ended = true;
    return XP_READ_END;
}

static raw_record peek(const xp_reader *reader, const xp_span *span) {
    xp_cursor cursor = xp_cursor_over(span->at, 8, reader->header.recording.swapped);
    uint32_t type = xp_cursor_u32(&cursor);
    xp_cursor_u16(&cursor);
    return (raw_record){type, xp_cursor_u16(&cursor)};
}

static bool is_plausible(raw_record record) {
    return record.size >= 8 && record.type > 0 && record.type < MAX_RECORD_TYPE;
}

static xp_cursor body_of(const xp_reader *reader, const uint8_t *bytes, raw_record record) {
    return xp_cursor_over(bytes + 8, record.size - 8, reader->header.recording.swapped);
}

// Goes on to the next file of a folder, if there is one.
static bool open_next_part(xp_reader *reader) {
    if (!reader->folder)
        return false;
    XP_AUTOFREE char *path = xp_format("%s/data.%u", reader->folder, reader->next_part++);
    int fd = xp_open_regular(path);
    if (fd < 0 && errno == ENOENT)
        return false;
    xp_input_select(&reader->input, (xp_file_part){0});
    xp_error *error =
        fd < 0 ? xp_error_system(errno, "cannot open") : xp_input_adopt(&reader->input, fd);
    if (error && !reader->damage)
        reader->damage = xp_format("%s: %s", path, error->message);
    xp_error_free(error);
    reader->inflated.at = reader->inflated.end;
    if (reader->zstd)
        ZSTD_DCtx_reset(reader->zstd, ZSTD_reset_session_only);
    return true;
}

static const char *problem_at_end(const xp_reader *reader) {
    const xp_input *input = &reader->input;
    if (input->error)
        return input->error->message;
    if (input->span.at != input->span.end || reader->skipping ||
        reader->inflated.at != reader->inflated.end)
        return "the last record is cut off";
    return reader->header.features_missing ? "the file is cut off after the records that end"
                                           : NULL;
}

// Waits until the input starts with a whole record, and any payload that trails it.
static xp_read_status await_record(xp_reader *reader, uint64_t deadline, raw_record *record,
                                   size_t *payload) {
    xp_input *input = &reader->input;
    xp_read_status status;
    while (reader->skipping) {
        if ((status = xp_input_need(input, 1, deadline)) != XP_READ_OK)
            return status;
        size_t left = input->span.end - input->span.at;
        size_t skipped = left < reader->skipping ? left : reader->skipping;
        input->span.at += skipped;
        reader->skipping -= skipped;
    }
    if ((status = xp_input_need(input, 8, deadline)) != XP_READ_OK)
        return status;
    *record = peek(reader, &input->span);
    if (!is_plausible(*record))
        return xp_reader_stop(reader, "there is something other than a record");
    if ((status = xp_input_need(input, record->size, deadline)) != XP_READ_OK)
        return status;
    xp_cursor body = body_of(reader, input->span.at, *record);
    *payload = record->type == XP_RECORD_TRACING_DATA ? (xp_cursor_u32(&body) + 7ULL) & ~7ULL : 0;
    if (*payload > MAX_TRACING_DATA)
        return xp_reader_stop(reader, "the tracepoint formats are over the limit of 256 MiB");
    return xp_input_need(input, record->size + *payload, deadline);
}

static void start_inflating(xp_reader *reader, uint32_t type, xp_cursor body) {
    if (type == XP_RECORD_COMPRESSED2)
        body = xp_cursor_slice(&body, xp_cursor_u64(&body));
    if (!reader->zstd)
        reader->zstd = ZSTD_createDStream();
    reader->compressed = (ZSTD_inBuffer){body.at, xp_cursor_left(&body), 0};
    reader->compressed_bytes += reader->compressed.size;
    reader->inflating = true;
}

static void inflate_more(xp_reader *reader) {
    xp_span *span = &reader->inflated;
    size_t room = xp_span_reserve(span, SMALLEST_INFLATE, &reader->input.held_bytes);
    ZSTD_outBuffer output = {span->end, room, 0};
    if (!reader->zstd ||
        ZSTD_isError(ZSTD_decompressStream(reader->zstd, &output, &reader->compressed)))
        xp_reader_stop(reader, "compressed data is damaged in the record that ends");
    reader->inflated_bytes += output.pos;
    if (reader->inflated_bytes > FREE_INFLATION + LARGEST_RATIO * reader->compressed_bytes)
        xp_reader_stop(reader, "compressed data grows past the limit of 4,096 times its size");
    span->end += output.pos;
    reader->inflating = reader->compressed.pos < reader->compressed.size || output.pos == room;
}

// Acts on the records that shape the stream or describe the recording.
static void interpret(xp_reader *reader, raw_record record, const uint8_t *bytes, size_t payload) {
    xp_cursor body = body_of(reader, bytes, record);
    if (record.type == XP_RECORD_COMPRESSED || record.type == XP_RECORD_COMPRESSED2) {
        start_inflating(reader, record.type, body);
    } else if (record.type == XP_RECORD_AUXTRACE && record.size == AUXTRACE_RECORD_SIZE) {
        reader->skipping = xp_cursor_u64(&body);
        reader->trace_bytes += reader->skipping;
    } else if (!reader->sealed && record.type == XP_RECORD_TRACING_DATA) {
        xp_header_copy_feature(&reader->header, XP_FEATURE_TRACING_DATA,
                               (xp_bytes){bytes + record.size, payload});
    } else if (!reader->sealed) {
        xp_error *error = xp_header_read_record(&reader->header, record.type, body);
        if (error)
            xp_reader_stop(reader, error->message);
        xp_error_free(error);
    }
}

// Finds the span that starts with the next record.
static xp_read_status find_record(xp_reader *reader, uint64_t deadline, xp_span **span,
                                  raw_record *record, size_t *payload) {
    while (!reader->ended) {
        size_t inflated = reader->inflated.end - reader->inflated.at;
        if (inflated >= 8) {
            *span = &reader->inflated;
            *record = peek(reader, *span);
            if (!is_plausible(*record))
                return xp_reader_stop(reader,
                                      "compressed data holds something other than records, ending");
            if (record->size <= inflated)
                return XP_READ_OK;
        }
        if (reader->inflating) {
            inflate_more(reader);
            continue;
        }
        *span = &reader->input.span;
        xp_read_status status = await_record(reader, deadline, record, payload);
        if (status != XP_READ_END)
            return status;
        xp_reader_stop(reader, problem_at_end(reader));
        reader->ended = !open_next_part(reader);
    }
    return XP_READ_END;
}

// A copy of the record in our byte order.
static const uint8_t *convert(xp_reader *reader, const uint8_t *record, size_t size) {
    uint8_t *copy = xp_span_copy(&reader->converted, record, size, &reader->input.held_bytes);
    xp_swap_record(&reader->header, copy, size);
    return copy;
}

xp_read_status xp_reader_next_slowly(xp_reader *reader, uint64_t deadline, const uint8_t **record,
                                     xp_block **block) {
    // `converted` is always empty here, which sends the next call this way too.
    reader->fast = &reader->converted;
    xp_span *span = NULL;
    raw_record found = {0};
    size_t payload = 0;
    xp_read_status status = find_record(reader, deadline, &span, &found, &payload);
    if (status != XP_READ_OK)
        return status;
    *record = span->at;
    *block = span->block;
    span->at += found.size + payload;
    if (found.type >= XP_RECORD_ATTR && span == &reader->input.span)
        interpret(reader, found, *record, payload);

    if (reader->header.recording.swapped) {
        *record = convert(reader, span->at - payload - found.size, found.size);
        *block = reader->converted.block;
    } else if (found.type < XP_RECORD_ATTR) {
        reader->fast = span;
    }
    return XP_READ_OK;
}
