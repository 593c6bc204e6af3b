// A file is read again once it is finished. A pipe cannot be, so a copy is read as it is written.
#include "xperf/travel.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "perfdata/writer.h"
#include "samples/session.h"
#include "symbols/held.h"
#include "symbols/stored.h"

// Unpacking a package's debug info takes longer than recording this few places did.
enum { FEW_PLACES = 200 };

struct xp_namer {
    xp_writer *writer;
    xp_session *session;
    xp_error *error; // of opening it
    int copy_fd;
    xp_background follower;
};

static void visit_samples(xp_session *session) {
    for (xp_batch batch = {0}; !batch.ended;) {
        xp_session_next(session, &batch);
        for (xp_sample *sample = batch.rows; sample < batch.rows + batch.count; sample++) {
            const uint64_t *addresses;
            xp_session_frames_of(session, sample, &addresses);
            for (uint32_t i = 0; i < sample->branch_count; i++) {
                xp_session_locate(session, sample, sample->branches[i].from);
                xp_session_locate(session, sample, sample->branches[i].to);
            }
        }
    }
}

static void keep_places(xp_session *session) {
    uint32_t count = xp_session_location_count(session);
    for (uint32_t id = 1; id <= count; id++) {
        const xp_location *place = xp_session_location(session, id);
        xp_dso_keep(place->dso, place->offset,
                    count > FEW_PLACES || !xp_dso_has_packaged_source(place->dso));
    }
}

static void *read_recording(void *context) {
    xp_namer *namer = context;
    const xp_writer *writer = namer->writer;
    // The writer's own descriptor cannot be read.
    XP_AUTOFREE char *path = writer->pipe ? xp_strdup("the copy of the pipe")
                                          : xp_format("/proc/self/fd/%d", writer->destination.fd);
    xp_session_options options = {
        .symbols = {.offline = true, .live = writer->pipe, .held = writer->held}};
    namer->error = xp_session_open(path, namer->copy_fd, &options, &namer->session);
    if (!namer->error)
        visit_samples(namer->session);
    if (writer->pipe)
        close(namer->copy_fd);
    return NULL;
}

static xp_error *follow(xp_namer *namer) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return xp_error_system(errno, "cannot make a pipe");
    namer->copy_fd = ends[0];
    namer->writer->copy = xp_relay_new(ends[1]);
    int failure = xp_background_try(&namer->follower, read_recording, namer);
    if (failure)
        close(namer->copy_fd);
    return failure ? xp_error_system(failure, "cannot start a thread") : NULL;
}

// False if the copy was cut short.
static bool stop_following(xp_namer *namer) {
    bool whole = !namer->writer->copy || xp_relay_close(namer->writer->copy);
    namer->writer->copy = NULL;
    xp_background_wait(&namer->follower);
    return whole;
}

xp_error *xp_namer_new(xp_writer *writer, xp_namer **namer) {
    xp_namer *made = xp_alloc(1, sizeof *made);
    *made = (xp_namer){.writer = writer, .copy_fd = -1};
    writer->held = xp_held_new();
    xp_error *error = writer->pipe ? follow(made) : NULL;
    if (error)
        xp_namer_free(made);
    else
        *namer = made;
    return error;
}

xp_error *xp_namer_store(xp_namer *namer) {
    xp_writer *writer = namer->writer;
    bool whole = stop_following(namer);
    if (!writer->pipe)
        read_recording(namer);
    xp_error *error = namer->error;
    namer->error = NULL;
    if (error)
        return error;
    keep_places(namer->session);
    error =
        xp_symbols_store(xp_session_symbols(namer->session), writer->destination.fd, writer->pipe);
    if (!writer->pipe)
        writer->written = lseek(writer->destination.fd, 0, SEEK_END);
    return error || whole ? error
                          : xp_error_new("the later samples came faster than they could be read");
}

void xp_namer_free(xp_namer *namer) {
    stop_following(namer);
    if (namer->session)
        xp_session_close(namer->session);
    xp_error_free(namer->error);
    xp_held_free(namer->writer->held);
    namer->writer->held = NULL;
    free(namer);
}
