#include "symbols/held.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "symbols/object.h"
#include "symbols/process.h"
#include "xperf/binary.h"

enum { REMEMBERED_FORKS = 1 << 12, MOST_FOREBEARS = 8 };

struct xp_held_files {
    pthread_mutex_t lock;
    xp_map descriptors;                // by device and inode
    xp_map versions;                   // by path and index: a descriptor
    xp_map seen;                       // by path, and by its build-id or else its descriptor
    xp_map perf_maps;                  // by pid: a folder's descriptor, and above it the inner pid
    xp_map users;                      // by pid
    int32_t parents[REMEMBERED_FORKS]; // by pid; a wrong one fails the test of the build-id
};

xp_held_files *xp_held_new(void) {
    xp_held_files *held = xp_alloc(1, sizeof *held);
    pthread_mutex_init(&held->lock, NULL);
    return held;
}

void xp_held_free(xp_held_files *held) {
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

// Takes the path, which may be NULL. With a build-id, only that build will do.
static int hold_build(xp_held_files *held, char *path, const xp_build_id *id) {
    xp_build_id found;
    bool fits =
        path && (!id->size || (xp_build_id_of_file(path, &found) && xp_build_id_equal(&found, id)));
    int fd = fits ? hold(held, path) : -1;
    free(path);
    return fd;
}

static int hold_mapped(xp_held_files *held, int32_t pid, const char *path, const xp_build_id *id) {
    int fd = hold_build(held, xp_path_inside(pid, path), id);
    if (fd < 0)
        fd = hold_build(held, xp_deleted_file(pid, path), id);
    if (fd < 0)
        fd = hold_build(held, xp_strdup(path), id);
    for (int i = 0; fd < 0 && id->size && i < MOST_FOREBEARS; i++)
        if ((pid = held->parents[(uint32_t)pid % REMEMBERED_FORKS]))
            fd = hold_build(held, xp_path_inside(pid, path), id);
    return fd;
}

static void add_file(xp_held_files *held, int32_t pid, const char *path, const xp_build_id *id) {
    uint64_t build = key_of(path, xp_hash_bytes(id->bytes, id->size));
    int fd = xp_map_find(&held->seen, build) ? -1 : hold_mapped(held, pid, path, id);
    if (fd < 0 || xp_map_ensure(&held->seen, id->size ? build : key_of(path, fd))->number++)
        return;
    size_t index = 0;
    while (xp_map_find(&held->versions, key_of(path, index)))
        index++;
    xp_map_ensure(&held->versions, key_of(path, index))->number = fd;
}

static void add_perf_map(xp_held_files *held, int32_t pid) {
    if (xp_map_find(&held->perf_maps, pid))
        return;
    XP_AUTOFREE char *folder = xp_path_inside(pid, "/tmp");
    int fd = hold(held, folder);
    if (fd < 0)
        return;
    xp_map_ensure(&held->perf_maps, pid)->number = (uint64_t)xp_inner_pid(pid) << 32 | fd;
    xp_map_ensure(&held->users, pid)->number = xp_process_user(pid);
}

void xp_held_add(xp_held_files *held, int32_t pid, const char *path, const xp_build_id *id) {
    if (!held)
        return;
    // A stalled recorder's thread is cancelled, and must not take the lock with it.
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    pthread_mutex_lock(&held->lock);
    if (path[0] == '/' && path[1] != '/')
        add_file(held, pid, path, id);
    else if (strcmp(path, "[vdso]") != 0 && strcmp(path, "[vsyscall]") != 0)
        add_perf_map(held, pid);
    pthread_mutex_unlock(&held->lock);
    pthread_setcancelstate(cancelling, NULL);
}

void xp_held_note_fork(xp_held_files *held, int32_t pid, int32_t parent) {
    if (!held)
        return;
    XP_HOLD(&held->lock);
    held->parents[(uint32_t)pid % REMEMBERED_FORKS] = parent;
}

// The key's number, or -1.
static int64_t look_up(xp_held_files *held, const xp_map *map, uint64_t key) {
    XP_HOLD(&held->lock);
    const xp_map_entry *entry = xp_map_find(map, key);
    return entry ? (int64_t)entry->number : -1;
}

char *xp_held_file(xp_held_files *held, const char *path, size_t index) {
    int64_t fd = held ? look_up(held, &held->versions, key_of(path, index)) : -1;
    return fd >= 0 ? xp_format("/proc/self/fd/%d", (int)fd) : NULL;
}

char *xp_held_perf_map(xp_held_files *held, int32_t pid) {
    int64_t map = held ? look_up(held, &held->perf_maps, pid) : -1;
    return map >= 0 ? xp_format("/proc/self/fd/%d/perf-%d.map", (int)map, (int)(map >> 32)) : NULL;
}

int64_t xp_held_user(xp_held_files *held, int32_t pid) {
    return held ? look_up(held, &held->users, pid) : -1;
}
