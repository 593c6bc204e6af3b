#pragma once
#include "xperf/counter.h"
#include "xperf/destination.h"
#include "xperf/symbols.h"

// Writes perf.data. Describe the events and features, begin, add records, finish. Nothing reaches
// the descriptor before the first flush.
typedef struct xp_writer xp_writer;

// A regular file, made with mode 0600, gets the file format, and no name until it is published.
// Anything else gets the pipe format.
xp_error *xp_writer_open(const char *path, xp_writer **writer);
// The pipe format, on a descriptor that the writer takes over.
xp_writer *xp_writer_over(int fd);
void xp_writer_free(xp_writer *writer);
bool xp_writer_is_pipe(const xp_writer *writer);
const xp_destination *xp_writer_destination(const xp_writer *writer);
// From now on the files that the recorded processes map are kept within reach. The set is the
// writer's.
xp_held_files *xp_writer_hold_files(xp_writer *writer);

// Events are numbered in this order. A group's members follow its leader.
void xp_writer_add_event(xp_writer *writer, const xp_attr *attr, const char *name,
                         const uint64_t *ids, size_t id_count);
// Sets or replaces a section. A pipe carries only those set before the beginning.
void xp_writer_set_feature(xp_writer *writer, unsigned feature, const void *bytes, size_t size);
// Lists a binary in the build-id section, once.
void xp_writer_add_build_id(xp_writer *writer, const char *path, const xp_build_id *id,
                            bool in_kernel);
// Has xp_writer_put_bulk compress, at a zstd level.
void xp_writer_compress(xp_writer *writer, int level);
xp_error *xp_writer_begin(xp_writer *writer);

// One record, padded to 8 bytes. A record of the kernel's kinds gets a blank sample id.
void xp_writer_put(xp_writer *writer, uint32_t type, uint16_t misc, const void *body, size_t size);
// Whole records from the kernel. They are written at once.
xp_error *xp_writer_put_bulk(xp_writer *writer, const void *records, size_t size);
xp_error *xp_writer_flush(xp_writer *writer);
// Bytes so far; any thread may ask.
uint64_t xp_writer_size(const xp_writer *writer);

// Gives the file its name. An earlier file of that name becomes NAME.old.
xp_error *xp_writer_publish(xp_writer *writer);
// Completes a file, and closes a pipe.
xp_error *xp_writer_finish(xp_writer *writer);
