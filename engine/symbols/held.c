#include "symbols/held.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "symbols/jit_file.h"
#include "xperf/file.h"

struct xp_held_files {
    xp_map descriptors; // by device and inode
    xp_map versions;    // by path and index: a descriptor
    xp_map seen;        // by path and descriptor
    xp_map perf_maps;   // by pid: a folder's descriptor, and above it the inner pid
    xp_map users;       // by pid
};

static bool led_to(const char *link, const char *path) {
    char target[PATH_MAX] = "";
    size_t length = strlen(path);
    return readlink(link, target, sizeof target - 1) > 0 && strncmp(target, path, length) == 0 &&
           (!target[length] || strcmp(target + length, " (deleted)") == 0);
}

char *xp_deleted_file(int32_t pid, const char *path) {
    // Anyone may open their own process's program; its other files take privilege.
    char *link = xp_format("/proc/%d/exe", pid), *rest;
    if (led_to(link, path))
        return link;
    XP_AUTOFREE char *folder = xp_format("/proc/%d/map_files", pid);
    XP_AUTOFREE char *names = xp_list_folder(folder);
    for (char *name = names ? strtok_r(names, "/", &rest) : NULL; name;
         name = strtok_r(NULL, "/", &rest)) {
        free(link);
        link = xp_format("%s/%s", folder, name);
        if (led_to(link, path))
            return link;
    }
    free(link);
    return NULL;
}

xp_held_files *xp_held_new(void) {
    return xp_alloc(1, sizeof(xp_held_files));
}

void xp_held_free(xp_held_files *held) {
    if (!held)
        return;
    for (size_t i = 0; i < held->descriptors.count; i++)
        close(held->descriptors.items[i].number);
    xp_map_deinit(&held->descriptors);
    xp_map_deinit(&held->versions);
    xp_map_deinit(&held->seen);
    xp_map_deinit(&held->users);
    xp_map_deinit(&held->perf_maps);
    free(held);
}

// O_PATH, so that nothing is really opened. Returns -1 on failure.
static int hold(xp_held_files *held, const char *path) {
    int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    struct rlimit limit;
    if (fd < 0 || fstat(fd, &status) != 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return -1;
    uint64_t key = xp_hash_mix(xp_hash_mix(0, status.st_dev), status.st_ino);
    const xp_map_entry *known = xp_map_find(&held->descriptors, key);
    if (known || (rlim_t)fd > limit.rlim_cur / 4 * 3) { // the rest are for the recorder
        close(fd);
        return known ? (int)known->number : -1;
    }
    return xp_map_ensure(&held->descriptors, key)->number = fd;
}

static uint64_t key_of(const char *path, uint64_t number) {
    return xp_hash_mix(xp_hash_bytes(path, strlen(path)), number);
}

static void add_file(xp_held_files *held, int32_t pid, const char *path) {
    XP_AUTOFREE char *inside = xp_format("/proc/%d/root%s", pid, path);
    int fd = hold(held, inside);
    XP_AUTOFREE char *deleted = fd < 0 ? xp_deleted_file(pid, path) : NULL;
    if (fd < 0)
        fd = hold(held, deleted ? deleted : path);
    if (fd < 0 || xp_map_ensure(&held->seen, key_of(path, fd))->number++)
        return;
    size_t index = 0;
    while (xp_map_find(&held->versions, key_of(path, index)))
        index++;
    xp_map_ensure(&held->versions, key_of(path, index))->number = fd;
}

static void add_perf_map(xp_held_files *held, int32_t pid) {
    if (xp_map_find(&held->perf_maps, pid))
        return;
    XP_AUTOFREE char *folder = xp_format("/proc/%d/root/tmp", pid);
    int fd = hold(held, folder);
    if (fd < 0)
        return;
    xp_map_ensure(&held->perf_maps, pid)->number = (uint64_t)xp_inner_pid(pid) << 32 | fd;
    xp_map_ensure(&held->users, pid)->number = xp_process_user(pid);
}

void xp_held_add(xp_held_files *held, int32_t pid, const char *path) {
    if (path[0] == '/' && path[1] != '/')
        add_file(held, pid, path);
    else if (strcmp(path, "[vdso]") != 0 && strcmp(path, "[vsyscall]") != 0)
        add_perf_map(held, pid);
}

char *xp_held_file(const xp_held_files *held, const char *path, size_t index) {
    const xp_map_entry *version = held ? xp_map_find(&held->versions, key_of(path, index)) : NULL;
    return version ? xp_format("/proc/self/fd/%d", (int)version->number) : NULL;
}

char *xp_held_perf_map(const xp_held_files *held, int32_t pid) {
    const xp_map_entry *map = held ? xp_map_find(&held->perf_maps, pid) : NULL;
    return map ? xp_format("/proc/self/fd/%d/perf-%d.map", (int)map->number,
                           (int)(map->number >> 32))
               : NULL;
}

int64_t xp_held_user(const xp_held_files *held, int32_t pid) {
    const xp_map_entry *user = held ? xp_map_find(&held->users, pid) : NULL;
    return user ? (int64_t)user->number : -1;
}
