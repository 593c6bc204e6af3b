#pragma once
// What the two halves of the writer share.

#include <pthread.h>
#include <stdatomic.h>
#include <zstd.h>

#include "base/intern.h"
#include "base/output.h"
#include "perfdata/format.h"
#include "perfdata/relay.h"
#include "xperf/destination.h"
#include "xperf/writer.h"

enum { XP_MAX_RECORD_SIZE = UINT16_MAX & ~7 };

typedef struct xp_written_event {
    xp_attr attr;
    char *name;
    uint64_t *ids;
    size_t id_count;
} xp_written_event;

struct xp_writer {
    xp_destination destination;
    bool pipe;
    xp_output pending;
    _Atomic uint64_t written;
    xp_file_header header;
    struct {
        xp_written_event *items;
        size_t count, capacity;
    } events;
    xp_output features[XP_FEATURE_COUNT]; // present if `bytes` is set
    xp_interner build_ids;                // entries of the section
    ZSTD_CCtx *compressor;
    // Unless NULL, it is shown each record of xp_writer_put.
    void (*observe)(void *observer, const void *record);
    void *observer;
    // NULL, or the files that the recording maps; see capture/mapped_files.c.
    xp_held_files *held;
    void (*release_held)(xp_held_files *held);
    xp_relay *copy; // a namer's, which gets all that is written; or NULL
    pthread_mutex_t names_lock;
    xp_output queued_names;
};

// Has the next marks between rounds carry these bytes. Any thread may call both.
void xp_writer_queue_names(xp_writer *writer, const void *bytes, size_t size);
bool xp_writer_has_queued_names(xp_writer *writer);

// These append to `pending`. A loss needs events whose records end in a thread and a time.
void xp_writer_put_loss(xp_writer *writer, uint64_t id, uint64_t count, uint64_t time);
void xp_writer_put_round_mark(xp_writer *writer);
void xp_writer_put_file_start(xp_writer *writer);
void xp_writer_put_file_end(xp_writer *writer);
xp_error *xp_writer_put_pipe_start(xp_writer *writer);
