// Reads a finished recording once, and stores in it what its samples need from the binaries.
#include "xperf/travel.h"

#include <unistd.h>

#include "base/memory.h"
#include "perfdata/writer.h"
#include "samples/session.h"
#include "symbols/stored.h"

// Unpacking a package's debug info takes longer than recording this few places did.
enum { FEW_PLACES = 200 };

static void visit_samples(xp_session *session) {
    for (xp_batch batch = {0}; !batch.ended;) {
        xp_session_next(session, &batch);
        for (xp_sample *sample = batch.rows; sample < batch.rows + batch.count; sample++) {
            xp_session_stack_of(session, sample);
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

xp_error *xp_store_symbols(xp_writer *writer) {
    if (writer->pipe)
        return NULL;
    int fd = writer->destination.fd;
    // The writer's own descriptor cannot be read.
    XP_AUTOFREE char *path = xp_format("/proc/self/fd/%d", fd);
    xp_session_options options = {.symbols = {.offline = true, .held = writer->held}};
    xp_session *session;
    xp_error *error = xp_session_open(path, -1, &options, &session);
    if (error)
        return error;
    visit_samples(session);
    keep_places(session);
    error = xp_symbols_store(xp_session_symbols(session), fd);
    xp_session_close(session);
    writer->written = lseek(fd, 0, SEEK_END);
    return error;
}
