#include "perfdata/writer.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/parallel.h"
#include "xperf/file.h"

// Small enough that its compressed form always fits in one record.
enum { COMPRESSED_CHUNK = 60 << 10, ZSTD_KIND = 1 };

static xp_writer *new_writer(xp_destination destination) {
    xp_writer *writer = xp_alloc(1, sizeof *writer);
    writer->destination = destination;
    writer->pipe = !destination.path;
    xp_output_init(&writer->pending, -1);
    xp_output_init(&writer->queued_names, -1);
    pthread_mutex_init(&writer->names_lock, NULL);
    return writer;
}

xp_error *xp_writer_open(const char *path, xp_writer **writer) {
    xp_destination destination;
    xp_error *error = xp_destination_open(&destination, path, 0600, false);
    if (!error)
        *writer = new_writer(destination);
    return error;
}

xp_writer *xp_writer_over(int fd) {
    return new_writer((xp_destination){.fd = fd});
}

void xp_writer_free(xp_writer *writer) {
    xp_destination_close(&writer->destination);
    xp_output_deinit(&writer->pending);
    xp_output_deinit(&writer->queued_names);
    if (writer->held)
        writer->release_held(writer->held);
    for (size_t i = 0; i < writer->events.count; i++) {
        free(writer->events.items[i].name);
        free(writer->events.items[i].ids);
    }
    free(writer->events.items);
    for (size_t i = 0; i < XP_FEATURE_COUNT; i++)
        xp_output_deinit(&writer->features[i]);
    xp_interner_deinit(&writer->build_ids);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
}

bool xp_writer_is_pipe(const xp_writer *writer) {
    return writer->pipe;
}

const xp_destination *xp_writer_destination(const xp_writer *writer) {
    return &writer->destination;
}

uint64_t xp_writer_size(const xp_writer *writer) {
    return writer->written;
}

void xp_writer_compress(xp_writer *writer, int level) {
    writer->compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, level);
    // Version, kind, level, ratio, and the room that a reader needs for one record's contents.
    uint32_t section[] = {0, ZSTD_KIND, level, 0, 2 * COMPRESSED_CHUNK};
    xp_writer_set_feature(writer, XP_FEATURE_COMPRESSED, section, sizeof section);
}

xp_error *xp_writer_begin(xp_writer *writer) {
    if (writer->pipe)
        return xp_writer_put_pipe_start(writer);
    xp_writer_put_file_start(writer);
    return NULL;
}

// Readers take an id of 0 for the first event.
static size_t sample_id_size(const xp_writer *writer) {
    const xp_attr *attr = writer->events.count ? &writer->events.items[0].attr : NULL;
    if (!attr || !attr->sample_id_all)
        return 0;
    return 8 * __builtin_popcountll(attr->sample_type & XP_SAMPLE_ID_FIELDS);
}

void xp_writer_put(xp_writer *writer, uint32_t type, uint16_t misc, const void *body, size_t size) {
    bool has_id = type < XP_RECORD_ATTR && type != PERF_RECORD_SAMPLE;
    size_t blank = (-size & 7) + (has_id ? sample_id_size(writer) : 0);
    struct perf_event_header header = {type, misc, sizeof header + size + blank};
    xp_put(&writer->pending, &header, sizeof header);
    xp_output_write(&writer->pending, body, size);
    xp_put_repeated(&writer->pending, 0, blank);
    if (writer->observe)
        writer->observe(writer->observer,
                        writer->pending.bytes + writer->pending.size - header.size);
}

void xp_writer_put_loss(xp_writer *writer, uint64_t id, uint64_t count, uint64_t time) {
    uint64_t body[] = {id, count};
    size_t time_at = writer->pending.size + sizeof(struct perf_event_header) + sizeof body + 8;
    xp_writer_put(writer, PERF_RECORD_LOST, 0, body, sizeof body);
    memcpy(writer->pending.bytes + time_at, &time, sizeof time);
}

void xp_writer_queue_names(xp_writer *writer, const void *bytes, size_t size) {
    XP_HOLD(&writer->names_lock);
    xp_put(&writer->queued_names, bytes, size);
}

bool xp_writer_has_queued_names(xp_writer *writer) {
    XP_HOLD(&writer->names_lock);
    return writer->queued_names.size;
}

void xp_writer_put_round_mark(xp_writer *writer) {
    enum { MOST_NAMES = 60 << 10 };
    XP_HOLD(&writer->names_lock);
    xp_output *queue = &writer->queued_names;
    uint64_t size = queue->size < MOST_NAMES ? queue->size : MOST_NAMES;
    XP_CLEANUP(xp_output_deinit) xp_output body = {.fd = -1};
    if (size) {
        xp_put(&body, (uint64_t[]){XP_EARLY_NAMES_MAGIC, size}, 2 * sizeof size);
        xp_put(&body, queue->bytes, size);
        queue->size -= size;
        memmove(queue->bytes, queue->bytes + size, queue->size);
    }
    xp_writer_put(writer, XP_RECORD_FINISHED_ROUND, 0, body.bytes, body.size);
}

static xp_error *write_out(xp_writer *writer, const void *bytes, size_t size) {
    xp_error *error = xp_write_all(writer->destination.fd, bytes, size);
    writer->written += error ? 0 : size;
    if (writer->copy && !error)
        xp_relay_put(writer->copy, bytes, size);
    return error;
}

static xp_error *write_pending(xp_writer *writer) {
    size_t size = writer->pending.size;
    writer->pending.size = 0;
    return write_out(writer, writer->pending.bytes, size);
}

static xp_error *rewrite_header(xp_writer *writer) {
    bool failed = pwrite(writer->destination.fd, &writer->header, sizeof writer->header, 0) < 0;
    return failed ? xp_error_system(errno, "cannot write") : NULL;
}

// The header keeps up with the data, so that perf too can read the file of a killed recorder.
xp_error *xp_writer_flush(xp_writer *writer) {
    xp_error *error = write_pending(writer);
    if (error || writer->pipe)
        return error;
    writer->header.data.size = writer->written - writer->header.data.offset;
    return rewrite_header(writer);
}

static xp_error *put_compressed(xp_writer *writer, const void *bytes, size_t size) {
    struct perf_event_header header = {.type = XP_RECORD_COMPRESSED};
    char *record = xp_output_room(&writer->pending, XP_MAX_RECORD_SIZE);
    ZSTD_inBuffer in = {bytes, size, 0};
    ZSTD_outBuffer out = {record, XP_MAX_RECORD_SIZE, sizeof header};
    size_t left = ZSTD_compressStream2(writer->compressor, &out, &in, ZSTD_e_flush);
    if (left)
        return xp_error_new("cannot compress: %s", ZSTD_getErrorName(left));
    header.size = out.pos;
    memcpy(record, &header, sizeof header);
    writer->pending.size += out.pos;
    return NULL;
}

xp_error *xp_writer_put_bulk(xp_writer *writer, const void *records, size_t size) {
    xp_error *error = NULL;
    for (size_t done = 0; writer->compressor && done < size && !error; done += COMPRESSED_CHUNK)
        error = put_compressed(writer, (const char *)records + done,
                               size - done < COMPRESSED_CHUNK ? size - done : COMPRESSED_CHUNK);
    error = error ? error : write_pending(writer);
    return error || writer->compressor ? error : write_out(writer, records, size);
}

xp_error *xp_writer_publish(xp_writer *writer) {
    return xp_destination_commit_keeping(&writer->destination);
}

xp_error *xp_writer_finish(xp_writer *writer) {
    if (writer->destination.fd < 0)
        return NULL;
    if (writer->pipe) {
        xp_error *error = write_pending(writer);
        xp_destination_close(&writer->destination);
        return error;
    }
    // The header names the features last, so a file is either complete or plainly unfinished.
    xp_writer_put_file_end(writer);
    xp_error *error = write_pending(writer);
    return error ? error : rewrite_header(writer);
}
