#include "symbols/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/library.h"
#include "symbols/build_id.h"
#include "xperf/signals.h"

// Most answers are that there is no such file, and come too quickly to be worth a line.
enum { QUIET_NS = 500000000 };

typedef struct fetch {
    xp_object *object;
    xp_served_file which;
    uint64_t started_at;
    bool announced;
} fetch;

bool xp_debuginfod_is_set(void) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && *servers;
}

// The client has no way to look in its cache alone, so this follows debuginfod-client-config(7).
static char *find_in_cache(xp_served_file which, const xp_build_id *id) {
    const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME") ? getenv("HOME") : "";
    XP_AUTOFREE char *legacy = xp_format("%s/.debuginfod_client_cache", home);
    XP_AUTOFREE char *usual = caches && *caches ? xp_format("%s/debuginfod_client", caches)
                                                : xp_format("%s/.cache/debuginfod_client", home);
    const char *folder = access(legacy, F_OK) == 0 ? legacy : usual;
    return xp_format("%s/%s/%s", chosen ? chosen : folder, xp_build_id_format(id).digits,
                     which == XP_SERVED_BINARY ? "executable" : "debuginfo");
}

static void announce(fetch *self) {
    XP_AUTOFREE char *name = xp_strdup(self->object->dso.identity.name);
    for (char *byte = name; *byte; byte++) // it came from the recording
        if (*byte < ' ' || *byte > '~')
            *byte = '?';
    fprintf(stderr, "xperf: fetching %s%s from debuginfod; unset DEBUGINFOD_URLS to do without\n",
            self->which == XP_SERVED_BINARY ? "" : "the debug info of ", name);
    self->announced = true;
}

// The client calls this at least once a second. Returning non-zero ends the transfer.
static int on_progress(debuginfod_client *client, long done, long total) {
    (void)total;
    void *library = xp_library_open(DEBUGINFOD_SONAME);
    fetch *self = XP_FROM_LIBRARY(library, debuginfod_get_user_data)(client);
    bool is_downloading = done > 0 && XP_FROM_LIBRARY(library, debuginfod_get_url)(client);
    if (!self->announced && (is_downloading || xp_monotonic_ns() - self->started_at > QUIET_NS))
        announce(self);
    return xp_interrupted() || self->object->owner->closing;
}

char *xp_debuginfod_fetch(xp_object *object, xp_served_file which, const xp_build_id *id) {
    xp_symbols *symbols = object->owner;
    if (symbols->options.offline || !xp_debuginfod_is_set())
        return NULL;
    if (symbols->options.live || symbols->server_has_stalled || xp_interrupted())
        return find_in_cache(which, id);
    void *library = xp_library_open(DEBUGINFOD_SONAME);
    debuginfod_client *client = library ? XP_FROM_LIBRARY(library, debuginfod_begin)() : NULL;
    if (!client)
        return NULL;
    fetch self = {object, which, xp_monotonic_ns(), false};
    XP_FROM_LIBRARY(library, debuginfod_set_user_data)(client, &self);
    XP_FROM_LIBRARY(library, debuginfod_set_progressfn)(client, on_progress);
    char *path = NULL;
    int fd = (which == XP_SERVED_BINARY ? XP_FROM_LIBRARY(library, debuginfod_find_executable)
                                        : XP_FROM_LIBRARY(library, debuginfod_find_debuginfo))(
        client, id->bytes, id->size, &path);
    XP_FROM_LIBRARY(library, debuginfod_end)(client);
    if (fd == -ETIME)
        symbols->server_has_stalled = true;
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}
