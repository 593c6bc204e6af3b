#include "symbols/jit_file.h"

#include <string.h>
#include <unistd.h>

#include "symbols/held.h"
#include "xperf/file.h"

int32_t xp_inner_pid(int32_t pid) {
    XP_AUTOFREE char *path = xp_format("/proc/%d/status", pid), *status = NULL;
    int fd = xp_open_regular(path);
    if (fd < 0)
        return pid;
    size_t size;
    xp_error_free(xp_read_all(fd, &status, &size));
    close(fd);
    char *line = status ? strstr(status, "\nNSpid:\t") : NULL;
    if (!line)
        return pid;
    *strchrnul(line + 1, '\n') = '\0';
    return strtol(strrchr(line, '\t'), NULL, 10);
}

static bool is_trusted(const xp_object *object, uid_t owner) {
    const xp_symbol_options *options = &object->owner->options;
    if (options->force || owner == 0 || owner == geteuid() || owner == options->recording_owner)
        return true;
    XP_AUTOFREE char *process = xp_format("/proc/%d", object->dso.identity.pid);
    xp_file_status status;
    return options->live && xp_file_status_of(process, &status) && status.owner == owner;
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

int xp_open_jit_file(xp_object *object, const char *path, const char *path_inside) {
    const xp_symbol_options *options = &object->owner->options;
    XP_AUTOFREE char *root = xp_format("/proc/%d/root", object->dso.identity.pid);
    XP_AUTOFREE char *held = object->dso.identity.kind == XP_DSO_JITDUMP
                                 ? xp_held_file(options->held, path, 0)
                                 : xp_held_perf_map(options->held, object->dso.identity.pid);
    int fd = held ? open_under(object, held, "") : -1;
    if (fd < 0 && *options->symfs)
        fd = open_under(object, options->symfs, path);
    if (fd < 0)
        fd = open_under(object, root, path_inside);
    return fd >= 0 ? fd : open_under(object, "", path);
}
