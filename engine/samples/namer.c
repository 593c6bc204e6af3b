// A file is read as it grows. A pipe cannot be read back, so a copy of it is.
#include "xperf/namer.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "perfdata/writer.h"
#include "samples/session.h"
#include "symbols/held.h"
#include "symbols/stored.h"

// Unpacking a package's debug info takes longer than recording this few places did.
enum { FEW_PLACES = 200 };
enum { LOOK_EVERY_MS = 100, SEND_EVERY_NS = 400000000 };

struct xp_namer {
    xp_writer *writer;
    xp_session *session;
    xp_error *error;
    xp_background follower;
    int fd; // a pipe's copy; or for a file, what tells the follower to stop
    bool is_cut_short;
    uint32_t kept_places; // how many of the session's locations have been marked for storing
    xp_output chunks;     // of the objects whose files have been let go
    xp_output unsent;     // for a file: what is to be sent ahead next
};

// Takes in what has been written. Returns whether the recording has ended.
static bool visit_samples(xp_namer *namer) {
    xp_session *session = namer->session;
    uint64_t read_before;
    xp_batch batch;
    do {
        read_before = session->totals.bytes_read;
        xp_session_next(session, &batch);
        for (xp_sample *sample = batch.rows; sample < batch.rows + batch.count; sample++) {
            const uint64_t *addresses;
            xp_session_frames_of(session, sample, &addresses);
            for (uint32_t i = 0; i < sample->branch_count; i++) {
                xp_session_locate(session, sample, sample->branches[i].from);
                xp_session_locate(session, sample, sample->branches[i].to);
            }
        }
    } while (!batch.ended &&
             (batch.count || (!namer->writer->pipe && session->totals.bytes_read != read_before)));
    return batch.ended;
}

static void keep_new_places(xp_namer *namer) {
    while (namer->kept_places < xp_session_location_count(namer->session)) {
        const xp_location *place = xp_session_location(namer->session, ++namer->kept_places);
        xp_dso_keep(place->dso, place->offset);
    }
}

static void store_before_release(void *context, xp_dso *dso) {
    xp_namer *namer = context;
    keep_new_places(namer);
    size_t start = namer->chunks.size;
    xp_dso_store_early(dso, &namer->chunks);
    if (!namer->writer->pipe && namer->chunks.size > start)
        xp_put(&namer->unsent, namer->chunks.bytes + start, namer->chunks.size - start);
}

static bool open_session(xp_namer *namer) {
    const xp_writer *writer = namer->writer;
    XP_AUTOFREE char *path = writer->pipe ? xp_strdup("the copy of the pipe")
                                          : xp_format("/proc/self/fd/%d", writer->destination.fd);
    xp_session_options options = {.symbols = {.offline = true, .live = true}};
    namer->error = xp_session_open(path, writer->pipe ? namer->fd : -1, &options, &namer->session);
    if (namer->error)
        return false;
    xp_session_use_held_files(namer->session, writer->held);
    namer->session->upkeep.before_release = store_before_release;
    namer->session->upkeep.context = namer;
    namer->session->machine.skips_runtime_frames = true;
    namer->session->workers = 1; // the other cores are the workload's
    return true;
}

static void *follow_pipe(void *context) {
    xp_namer *namer = context;
    for (bool ended = !open_session(namer); !ended;) {
        ended = visit_samples(namer);
        keep_new_places(namer);
        xp_symbols_load_kept(xp_session_symbols(namer->session));
    }
    close(namer->fd);
    return NULL;
}

// Reads a file's records up to an offset. False if there will be no more to read.
static bool read_file_until(xp_namer *namer, uint64_t end, bool last) {
    struct stat status;
    if (fstat(namer->writer->destination.fd, &status) != 0 || (uint64_t)status.st_size < end)
        namer->error = namer->error ? namer->error : xp_error_new("the file has been cut short");
    if (namer->error || (!namer->session && !open_session(namer)))
        return false;
    xp_input_extend(&namer->session->indexer.reader.input, end, last);
    return !visit_samples(namer);
}

static void send_new_names(xp_namer *namer) {
    xp_symbols_store_new_names(xp_session_symbols(namer->session), &namer->unsent);
    if (!namer->unsent.size)
        return;
    XP_CLEANUP(xp_output_deinit) xp_output frame = {.fd = -1};
    xp_stored_compress(&frame, &namer->unsent);
    xp_writer_queue_names(namer->writer, frame.bytes, frame.size);
    namer->unsent.size = 0;
}

static void *follow_file(void *context) {
    xp_namer *namer = context;
    uint64_t sent_at = xp_monotonic_ns();
    while (poll(&(struct pollfd){namer->fd, POLLIN, 0}, 1, LOOK_EVERY_MS) <= 0) {
        uint64_t size = xp_writer_size(namer->writer);
        if (!size)
            continue;
        if (!read_file_until(namer, size, false))
            break;
        keep_new_places(namer);
        xp_symbols_load_kept(xp_session_symbols(namer->session));
        if (xp_monotonic_ns() - sent_at >= SEND_EVERY_NS) {
            sent_at = xp_monotonic_ns();
            send_new_names(namer);
        }
    }
    return NULL;
}

static xp_error *start_following(xp_namer *namer) {
    xp_writer *writer = namer->writer;
    int ends[2] = {-1, -1};
    if (!writer->pipe)
        ends[0] = eventfd(0, EFD_CLOEXEC);
    else if (pipe2(ends, O_CLOEXEC) == 0)
        writer->copy = xp_relay_new(ends[1]);
    namer->fd = ends[0];
    if (namer->fd < 0)
        return xp_error_system(errno, "cannot follow the recording");
    int failure =
        xp_background_try(&namer->follower, writer->pipe ? follow_pipe : follow_file, namer);
    if (failure)
        close(namer->fd);
    return failure ? xp_error_system(failure, "cannot start a thread") : NULL;
}

xp_error *xp_namer_new(xp_writer *writer, xp_namer **namer) {
    xp_namer *made = xp_alloc(1, sizeof *made);
    *made = (xp_namer){.writer = writer, .chunks.fd = -1, .unsent.fd = -1};
    xp_held_note_read(xp_writer_hold_files(writer), 0);
    xp_error *error = start_following(made);
    if (error)
        xp_namer_free(made);
    else
        *namer = made;
    return error;
}

void xp_namer_stop(xp_namer *namer) {
    xp_writer *writer = namer->writer;
    bool follows_file = !writer->pipe && namer->follower.running;
    if (follows_file)
        eventfd_write(namer->fd, 1);
    if (writer->copy)
        namer->is_cut_short = !xp_relay_close(writer->copy);
    writer->copy = NULL;
    xp_background_wait(&namer->follower);
    if (follows_file)
        close(namer->fd);
}

xp_error *xp_namer_store(xp_namer *namer, bool of_series) {
    xp_writer *writer = namer->writer;
    if (!writer->pipe)
        read_file_until(namer, writer->header.data.offset + writer->header.data.size, true);
    xp_error *error = namer->error;
    namer->error = NULL;
    if (error)
        return error;
    keep_new_places(namer);
    xp_symbols_store_rest(xp_session_symbols(namer->session),
                          !of_series && namer->kept_places > FEW_PLACES, &namer->chunks);
    if (namer->chunks.size)
        error = xp_stored_append(writer->destination.fd, &namer->chunks, writer->pipe);
    if (!writer->pipe)
        writer->written = lseek(writer->destination.fd, 0, SEEK_END);
    if (!error && namer->is_cut_short)
        return xp_error_new("the later samples came faster than they could be read");
    return error;
}

// Each file of a series is named on a new thread, which does not reuse the last one's memory. Left
// to itself, malloc would keep tens of megabytes for each of them.
static void give_memory_back(void) {
    enum { LARGE_BLOCK = 1 << 20 };
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, LARGE_BLOCK);
    malloc_trim(0);
}

void xp_namer_free(xp_namer *namer) {
    xp_namer_stop(namer);
    if (namer->session)
        xp_session_close(namer->session);
    xp_error_free(namer->error);
    xp_output_deinit(&namer->chunks);
    xp_output_deinit(&namer->unsent);
    free(namer);
    give_memory_back();
}
