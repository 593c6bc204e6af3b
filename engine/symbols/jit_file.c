#include "symbols/jit_file.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbols/held.h"
#include "symbols/process.h"
#include "xperf/file.h"

static bool is_trusted(const xp_object *object, uid_t owner) {
    const xp_symbol_options *options = &object->owner->options;
    int32_t pid = object->dso.identity.pid;
    return options->force || owner == 0 || owner == geteuid() ||
           owner == options->recording_owner || owner == xp_held_user(options->held, pid) ||
           (options->live && owner == xp_process_user(pid));
}

static int open_under(xp_object *object, const char *root, const char *path) {
    XP_AUTOFREE char *full = xp_format("%s%s", root, path);
    struct stat link, file;
    int fd = lstat(full, &link) == 0 ? xp_open_regular(full) : -1;
    if (fd < 0 || fstat(fd, &file) != 0)
        return fd;
    // A link's owner counts too, or anyone could point one at a file of root's.
    uid_t owner = is_trusted(object, link.st_uid) ? file.st_uid : link.st_uid;
    if (is_trusted(object, owner))
        return fd;
    close(fd);
    xp_object_complain(object,
                       "%s belongs to user %u, who is not root, you or the recording's "
                       "owner; pass -f to use it",
                       object->dso.identity.path, owner);
    return -1;
}

int xp_open_jit_file(xp_object *object) {
    const xp_symbol_options *options = &object->owner->options;
    const char *path = object->dso.identity.path;
    int32_t pid = object->dso.identity.pid;
    bool is_dump = object->dso.identity.kind == XP_DSO_JITDUMP;
    XP_AUTOFREE char *held =
        is_dump ? xp_held_file(options->held, path, 0) : xp_held_perf_map(options->held, pid);
    XP_AUTOFREE char *inside =
        is_dump ? xp_path_inside(pid, path)
                : xp_format("/proc/%d/root/tmp/perf-%d.map", pid, xp_inner_pid(pid));
    int fd = held ? open_under(object, "", held) : -1;
    if (fd < 0 && *options->symfs)
        fd = open_under(object, options->symfs, path);
    if (fd < 0)
        fd = open_under(object, "", inside);
    return fd >= 0 ? fd : open_under(object, "", path);
}

void xp_object_read_jit_file(xp_object *object) {
    // A live sample is older than this by the time that it is looked up.
    enum { FRESH_NS = 10000000 };
    if (object->jit_read_at &&
        (!object->owner->options.live || xp_monotonic_ns() - object->jit_read_at < FRESH_NS))
        return;
    object->jit_read_at = xp_monotonic_ns();
    int fd = xp_open_jit_file(object);
    if (fd >= 0) {
        object->problem = NULL;
        (object->dso.identity.kind == XP_DSO_JITDUMP ? xp_read_jitdump : xp_read_perf_map)(object,
                                                                                           fd);
        close(fd);
    } else if (!object->jit_read) {
        xp_object_complain(object,
                           "there is no %s; have the JIT write one (node --perf-basic-prof, java "
                           "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, python -X perf)",
                           object->dso.identity.path);
    }
}
