#include "xperf/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

int xp_open_regular(const char *path) {
    // Looking first matters: merely opening some devices has effects.
    struct stat status;
    if (stat(path, &status) < 0)
        return -1;
    if (S_ISREG(status.st_mode)) {
        int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
            return fd;
        close(fd);
    }
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return -1;
}

xp_error *xp_read_all(int fd, char **bytes, size_t *size) {
    char *buffer = NULL;
    size_t used = 0, capacity = 0;
    for (ssize_t got = 1; got != 0;) {
        buffer = xp_reserve(buffer, &capacity, used + 8192, 1);
        got = read(fd, buffer + used, capacity - used - 1);
        if (got < 0 && errno != EINTR) {
            xp_error *error = xp_error_system(errno, "cannot read");
            free(buffer);
            return error;
        }
        used += got > 0 ? got : 0;
    }
    buffer[used] = '\0';
    *bytes = buffer;
    *size = used;
    return NULL;
}

char *xp_read_regular(const char *path, size_t *size) {
    char *bytes = NULL;
    int fd = xp_open_regular(path);
    if (fd >= 0) {
        xp_error_free(xp_read_all(fd, &bytes, size));
        close(fd);
    }
    return bytes;
}

xp_error *xp_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return xp_error_system(errno, "cannot write");
        done += written > 0 ? written : 0;
    }
    return NULL;
}

void xp_free(void *memory) {
    free(memory);
}

bool xp_file_status_of(const char *path, xp_file_status *status) {
    struct stat found;
    if (stat(path, &found) < 0)
        return false;
    *status = (xp_file_status){.regular = S_ISREG(found.st_mode),
                               .directory = S_ISDIR(found.st_mode),
                               .pipe = S_ISFIFO(found.st_mode),
                               .mode = found.st_mode & 07777,
                               .owner = found.st_uid,
                               .group = found.st_gid,
                               .size = found.st_size,
                               .device = found.st_dev,
                               .inode = found.st_ino,
                               .modified = found.st_mtime,
                               .modified_ns = (uint32_t)found.st_mtim.tv_nsec};
    return true;
}

static int is_listed(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

char *xp_list_folder(const char *path) {
    XP_AUTOFREE struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_listed, versionsort);
    if (count < 0)
        return NULL;
    size_t size = 1;
    for (int i = 0; i < count; i++)
        size += strlen(entries[i]->d_name) + 1;
    char *names = xp_alloc(size, 1), *end = names;
    for (int i = 0; i < count; i++) {
        end = stpcpy(end, entries[i]->d_name);
        *end++ = '/';
        free(entries[i]);
    }
    return names;
}
