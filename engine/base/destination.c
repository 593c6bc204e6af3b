#include "xperf/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/signal_mask.h"

enum { MAX_LINKS = 40 };

static char *folder_of(const char *path) {
    XP_AUTOFREE char *copy = xp_strdup(path);
    return xp_strdup(dirname(copy));
}

static xp_error *refuse_link(const char *path) {
    return xp_error_new(
        "%s is a symbolic link that another user made; remove it or write elsewhere", path);
}

// Replaces `*path` by what its links lead to, stopping at the magic links of /proc.
static xp_error *follow_links(char **path, bool *in_proc) {
    for (int i = 0; i < MAX_LINKS; i++) {
        struct stat link, proc;
        char target[PATH_MAX] = "";
        if (lstat(*path, &link) < 0 || !S_ISLNK(link.st_mode))
            return NULL;
        if (link.st_uid != 0 && link.st_uid != geteuid())
            return refuse_link(*path);
        *in_proc = stat("/proc/self", &proc) == 0 && proc.st_dev == link.st_dev;
        if (*in_proc || readlink(*path, target, sizeof target - 1) < 0)
            return NULL;
        XP_AUTOFREE char *folder = folder_of(*path);
        free(*path);
        *path = target[0] == '/' ? xp_strdup(target) : xp_format("%s/%s", folder, target);
    }
    return xp_error_system(ELOOP, "cannot write %s", *path);
}

static char *temporary_name(const char *path) {
    unsigned long long random = 0;
    (void)!getrandom(&random, sizeof random, GRND_NONBLOCK);
    XP_AUTOFREE char *folder = folder_of(path);
    return xp_format("%s/.xperf-%d-%llx", folder, getpid(), random);
}

static void create_replacement(xp_destination *destination, unsigned mode) {
    // A file with no name leaves nothing behind after a crash, but not every file system has them.
    XP_AUTOFREE char *folder = folder_of(destination->path);
    destination->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (destination->fd >= 0)
        return;
    destination->temporary = temporary_name(destination->path);
    destination->fd = open(destination->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
}

// In a folder such as /tmp, anyone could have put a FIFO or a file there to read what is written.
static bool is_planted(const char *path, const struct stat *file) {
    XP_AUTOFREE char *folder = folder_of(path);
    struct stat status;
    return file->st_uid != 0 && file->st_uid != geteuid() && stat(folder, &status) == 0 &&
           status.st_mode & S_ISVTX && status.st_uid != file->st_uid;
}

// The kernel's own rule, where fs.protected_symlinks is on. A user's links in their own folders
// pass.
static xp_error *check_folders(const char *path) {
    XP_AUTOFREE char *prefix = xp_strdup(path);
    for (char *slash; (slash = strrchr(prefix, '/'));) {
        struct stat link;
        *slash = '\0';
        if (lstat(prefix, &link) == 0 && S_ISLNK(link.st_mode) && is_planted(prefix, &link))
            return refuse_link(prefix);
    }
    return NULL;
}

xp_error *xp_destination_open(xp_destination *destination, const char *path, unsigned mode,
                              bool append) {
    *destination = (xp_destination){.fd = -1};
    XP_AUTOFREE char *target = xp_strdup(path);
    bool in_proc = false;
    xp_error *error = follow_links(&target, &in_proc);
    if (error || (error = check_folders(path)) || (error = check_folders(target)))
        return error;
    struct stat earlier;
    bool exists = stat(target, &earlier) == 0;
    if (append || in_proc || (exists && !S_ISREG(earlier.st_mode))) {
        if (exists && !in_proc && is_planted(target, &earlier))
            return xp_error_new(
                "%s belongs to another user, in a folder that all can write; write elsewhere",
                path);
        int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC;
        destination->fd = open(target, in_proc ? flags : flags | O_NOFOLLOW, mode);
    } else {
        destination->path = xp_strdup(target);
        create_replacement(destination, exists ? mode & earlier.st_mode : mode);
    }
    if (destination->fd < 0) {
        error = xp_error_system(errno, "cannot write %s", path);
        xp_destination_close(destination);
    }
    return error;
}

xp_error *xp_destination_commit(xp_destination *destination) {
    if (!destination->path)
        return NULL;
    XP_DEFER_SIGNALS(mask); // Ctrl-C must not leave the temporary name
    if (!destination->temporary) {
        XP_AUTOFREE char *unnamed = xp_format("/proc/self/fd/%d", destination->fd);
        destination->temporary = temporary_name(destination->path);
        if (linkat(AT_FDCWD, unnamed, AT_FDCWD, destination->temporary, AT_SYMLINK_FOLLOW) < 0)
            return xp_error_system(errno, "cannot write %s", destination->path);
    }
    if (rename(destination->temporary, destination->path) < 0)
        return xp_error_system(errno, "cannot write %s", destination->path);
    free(destination->temporary);
    free(destination->path);
    destination->temporary = destination->path = NULL;
    return NULL;
}

xp_error *xp_destination_commit_keeping(xp_destination *destination) {
    const char *path = destination->path;
    struct stat earlier;
    XP_DEFER_SIGNALS(mask);
    if (path && stat(path, &earlier) == 0 && earlier.st_size > 0) {
        XP_AUTOFREE char *old = xp_format("%s.old", path);
        unlink(old); // renaming over a file would make ext4 write the whole of this one out first
        if (rename(path, old) < 0)
            return xp_error_system(errno, "cannot move the earlier file to %s", old);
    }
    return xp_destination_commit(destination);
}

bool xp_destination_is_at(const xp_destination *destination, const char *path) {
    struct stat own, named;
    return fstat(destination->fd, &own) == 0 && stat(path, &named) == 0 &&
           own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

static xp_error *copy_to(int fd, const char *path) {
    enum { STEP = 1 << 30 };
    int copy = open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    ssize_t sent = copy < 0 ? -1 : 1;
    for (off_t at = 0; sent > 0;)
        sent = TEMP_FAILURE_RETRY(sendfile(copy, fd, &at, STEP));
    xp_error *error = sent < 0 ? xp_error_system(errno, "cannot write %s", path) : NULL;
    if (copy >= 0)
        close(copy);
    return error;
}

xp_error *xp_destination_move(const xp_destination *destination, const char *from, const char *to) {
    if (!xp_destination_is_at(destination, from))
        return copy_to(destination->fd, to);
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return NULL;
    // NFS lacks that flag, but the kernel has looked for a file at the new name before saying so.
    if (errno == EINVAL && rename(from, to) == 0)
        return NULL;
    return xp_error_system(errno, "cannot rename %s to %s", from, to);
}

void xp_destination_close(xp_destination *destination) {
    if (destination->fd >= 0)
        close(destination->fd);
    if (destination->temporary)
        unlink(destination->temporary);
    free(destination->temporary);
    free(destination->path);
    *destination = (xp_destination){.fd = -1};
}
