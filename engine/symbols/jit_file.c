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
           owner == options->recording_owner ||
           owner == xp_held_jit_process(options->held, pid).user ||
           (options->live && owner == xp_process_user(pid));
}

uint64_t xp_jit_process_start(const xp_object *object) {
    const xp_symbol_options *options = &object->owner->options;
    const xp_dso_identity *identity = &object->dso.identity;
    uint64_t start = xp_held_jit_process(options->held, identity->pid).started_at;
    if (start || identity->started_at)
        return start ? start : identity->started_at;
    // A process that has the id now, and already ran when the recording ended, is the recorded one.
    start = xp_process_start(identity->pid);
    return options->live || start < options->recorded_at ? start : 0;
}

// Nobody deletes perf maps, and the kernel soon hands out a process's id again.
static bool is_left_over(const xp_object *object, const struct stat *file) {
    enum { CLOCK_SLACK_SECONDS = 2 };
    if (object->dso.identity.kind != XP_DSO_ANONYMOUS || object->owner->options.force)
        return false;
    return file->st_mtime + CLOCK_SLACK_SECONDS <
           (time_t)(xp_jit_process_start(object) / 1000000000);
}

static int open_under(xp_object *object, const char *root, const char *path) {
    XP_AUTOFREE char *full = xp_format("%s%s", root, path);
    struct stat link, file;
    int fd = lstat(full, &link) == 0 ? xp_open_regular(full) : -1;
    if (fd < 0 || fstat(fd, &file) != 0)
        return fd;
    // A link's owner counts too, or anyone could point one at a file of root's.
    uid_t owner = is_trusted(object, link.st_uid) ? file.st_uid : link.st_uid;
    const char *recorded = object->dso.identity.path;
    if (!is_trusted(object, owner))
        xp_object_complain(object,
                           "%s belongs to user %u, who is not root, you or the recording's "
                           "owner; pass -f to use it",
                           recorded, owner);
    else if (is_left_over(object, &file))
        xp_object_complain(object,
                           "%s is older than the process, so an earlier one with that id left it; "
                           "have the JIT write a new one, or pass -f to use it",
                           recorded);
    else
        return fd;
    close(fd);
    return -1;
}

int xp_open_jit_file(xp_object *object) {
    const xp_symbol_options *options = &object->owner->options;
    const char *path = object->dso.identity.path;
    int32_t pid = object->dso.identity.pid;
    bool is_dump = object->dso.identity.kind == XP_DSO_JITDUMP;
    XP_AUTOFREE char *held = xp_held_jit_file(options->held, &object->dso.identity);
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

static void read_jit_file(xp_object *object, bool may_grow) {
    if (object->jit_is_complete)
        return;
    object->jit_read_at = xp_monotonic_ns();
    int fd = xp_open_jit_file(object);
    if (fd >= 0) {
        object->problem = NULL;
        if (object->dso.identity.kind == XP_DSO_JITDUMP)
            xp_read_jitdump(object, fd);
        else
            xp_read_perf_map(object, fd, may_grow);
        close(fd);
    } else if (!object->jit_read) {
        xp_object_complain(object,
                           "there is no %s; record with -g, which names Java and, with sudo, Node; "
                           "or have the JIT write one, as node --perf-basic-prof does",
                           object->dso.identity.path);
    }
}

void xp_object_read_jit_file(xp_object *object) {
    // A live sample is older than this by the time that it is looked up.
    enum { FRESH_NS = 10000000 };
    bool live = object->owner->options.live;
    if (!object->jit_read_at || (live && xp_monotonic_ns() - object->jit_read_at >= FRESH_NS))
        read_jit_file(object, live);
}

void xp_object_read_jit_file_to_end(xp_object *object) {
    read_jit_file(object, false);
    object->jit_is_complete = object->jit_read;
}
