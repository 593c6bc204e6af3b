#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "symbols/elf_copy.h"
#include "symbols/held_set.h"
#include "symbols/process.h"
#include "xperf/binary.h"

enum { MOST_FOREBEARS = 8, MOST_VERSIONS = 4096, JUST_WRITTEN_SECONDS = 60 };
// The recorder's thread makes the copies, so one has to take far less time than a ring takes to
// fill.
enum { LARGEST_COPY = 64 << 20, ALL_COPIES = 256 << 20 };

// What was last seen at a path and an inode.
typedef struct file_version {
    struct stat status;
    xp_build_id build_id;
    uint32_t number;
} file_version;

xp_held_files *xp_held_new(void) {
    xp_held_files *held = xp_alloc(1, sizeof *held);
    pthread_mutex_init(&held->lock, NULL);
    return held;
}

xp_held_files *xp_held_share(xp_held_files *held) {
    if (held) {
        XP_HELD_LOCK(held);
        held->sharers++;
    }
    return held;
}

// A file that is met again afterwards then passes for a new one, which only splits its rows.
static void forget_versions(xp_held_files *held) {
    for (size_t i = 0; i < held->versions.count; i++)
        free(held->versions.items[i].pointer);
    xp_map_deinit(&held->versions);
    held->first_version = ++held->last_version;
}

static bool is_still_shared(xp_held_files *held) {
    XP_HELD_LOCK(held);
    return held->sharers-- > 0;
}

void xp_held_free(xp_held_files *held) {
    if (!held || is_still_shared(held))
        return;
    for (size_t i = 0; i < held->files.count; i++) {
        xp_held_file *file = held->files.items[i].pointer;
        xp_held_close(held, file);
        free(file->path);
        free(file);
    }
    for (size_t i = 0; i < held->processes.count; i++) {
        xp_held_process *process = held->processes.items[i].pointer;
        free(process->files.items);
        free(process);
    }
    forget_versions(held);
    xp_map_deinit(&held->files);
    xp_map_deinit(&held->processes);
    xp_map_deinit(&held->exiting);
    free(held);
}

static uint64_t hash_place(const xp_dso_identity *identity) {
    return xp_hash_mix(xp_hash_bytes(identity->path, strlen(identity->path)), identity->inode);
}

static uint64_t key_of(const xp_dso_identity *identity) {
    if (identity->kind == XP_DSO_ANONYMOUS)
        return (uint32_t)identity->pid;
    if (identity->build_id.size)
        return xp_hash_bytes(identity->build_id.bytes, identity->build_id.size);
    return xp_hash_mix(hash_place(identity), identity->version);
}

xp_held_file *xp_held_find(const xp_held_files *held, const xp_dso_identity *identity) {
    const xp_map_entry *entry = xp_map_find(&held->files, key_of(identity));
    return entry ? entry->pointer : NULL;
}

xp_held_process *xp_held_process_of(xp_held_files *held, int32_t pid) {
    xp_map_entry *entry = xp_map_ensure(&held->processes, pid);
    if (!entry->pointer)
        entry->pointer = xp_alloc(1, sizeof(xp_held_process));
    return entry->pointer;
}

void xp_held_use(xp_held_process *process, xp_held_file *file) {
    for (size_t i = process->files.count; i-- > 0;)
        if (process->files.items[i] == file)
            return;
    *XP_APPEND(process->files) = file;
    file->users++;
    file->state = XP_HELD_IN_USE;
}

static char *path_to(int fd) {
    return xp_format("/proc/self/fd/%d", fd);
}

void xp_held_close(xp_held_files *held, xp_held_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    held->copied_size -= file->copied_size;
    file->fd = -1;
    file->copied_size = 0;
}

bool xp_held_copy(xp_held_files *held, xp_held_file *file) {
    XP_AUTOFREE char *path = path_to(file->fd);
    uint64_t room = ALL_COPIES - held->copied_size, size;
    int copy = xp_elf_copy(path, &file->status, room < LARGEST_COPY ? room : LARGEST_COPY, &size);
    if (copy < 0)
        return false;
    close(file->fd);
    file->fd = copy;
    file->copied_size = size;
    held->copied_size += size;
    return true;
}

// O_PATH, so that nothing is really opened. Takes the path, which may be NULL.
static int open_path(char *path) {
    int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    free(path);
    struct rlimit limit;
    if (fd < 0 || (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 4 * 3))
        return fd;
    close(fd); // the rest are for the recorder
    return -1;
}

static bool is_mapped_file(int fd, const xp_dso_identity *mapped) {
    struct stat status;
    if (!mapped->build_id.size)
        return fstat(fd, &status) == 0 && status.st_ino == mapped->inode;
    XP_AUTOFREE char *path = path_to(fd);
    xp_build_id found;
    return xp_build_id_of_file(path, &found) && xp_build_id_equal(&found, &mapped->build_id);
}

static int open_if_mapped(char *path, const xp_dso_identity *mapped) {
    int fd = open_path(path);
    if (fd < 0 || is_mapped_file(fd, mapped))
        return fd;
    close(fd);
    return -1;
}

static int open_mapped(const xp_held_files *held, const xp_dso_identity *mapped) {
    int fd = open_if_mapped(xp_path_inside(mapped->pid, mapped->path), mapped);
    if (fd < 0)
        fd = open_if_mapped(xp_deleted_file(mapped->pid, mapped->path), mapped);
    if (fd < 0)
        fd = open_if_mapped(xp_strdup(mapped->path), mapped);
    // The files of a process that has already ended are looked for as its forebears see them.
    int32_t pid = mapped->pid;
    for (int i = 0; fd < 0 && i < MOST_FOREBEARS; i++) {
        const xp_map_entry *process = xp_map_find(&held->processes, pid);
        pid = process ? ((const xp_held_process *)process->pointer)->parent : 0;
        if (!pid)
            break;
        fd = open_if_mapped(xp_path_inside(pid, mapped->path), mapped);
    }
    return fd;
}

// A file that is overwritten keeps its inode, and a new file often gets a deleted one's. So with no
// build-id, only their order tells such files apart.
static void identify(xp_held_files *held, int fd, xp_dso_identity *mapped) {
    XP_AUTOFREE char *path = path_to(fd);
    struct stat status;
    fstat(fd, &status);
    if (held->versions.count == MOST_VERSIONS)
        forget_versions(held);
    xp_map_entry *entry = xp_map_ensure(&held->versions, hash_place(mapped));
    bool is_first = !entry->pointer;
    if (is_first)
        entry->pointer = xp_alloc(1, sizeof(file_version));
    file_version *version = entry->pointer;
    if (is_first || !xp_same_contents(&version->status, &status)) {
        bool is_binary = xp_elf_read_build_id(path, &version->build_id); // a jitdump only grows
        if (is_first)
            version->number = held->first_version;
        else if (is_binary)
            version->number = ++held->last_version;
        version->status = status;
    }
    mapped->build_id = version->build_id;
    mapped->version = mapped->build_id.size ? 0 : version->number;
}

static xp_held_file *entry_for(xp_held_files *held, const xp_dso_identity *identity) {
    xp_map_entry *entry = xp_map_ensure(&held->files, key_of(identity));
    if (!entry->pointer) {
        xp_held_file *file = entry->pointer = xp_alloc(1, sizeof *file);
        *file = (xp_held_file){.key = entry->key, .fd = -1};
    }
    return entry->pointer;
}

// Takes the descriptor over.
static xp_held_file *hold(xp_held_files *held, int fd, const xp_dso_identity *mapped,
                          bool is_new_mapping) {
    xp_held_file *file = entry_for(held, mapped);
    if (file->fd >= 0) {
        close(fd);
        return file;
    }
    free(file->path);
    file->path = xp_strdup(mapped->path);
    file->fd = fd;
    file->costly_sweeps = 0;
    fstat(fd, &file->status);
    if (is_new_mapping && file->status.st_ctime > time(NULL) - JUST_WRITTEN_SECONDS)
        xp_held_copy(held, file);
    return file;
}

static xp_held_file *hold_file(xp_held_files *held, xp_dso_identity *mapped, bool is_new_mapping) {
    xp_held_file *known = mapped->build_id.size ? xp_held_find(held, mapped) : NULL;
    if (known && known->fd >= 0)
        return known;
    int fd = open_mapped(held, mapped);
    if (fd >= 0 && !mapped->build_id.size)
        identify(held, fd, mapped);
    // Before Linux 6.8, a mapping on overlayfs bears the inode of the layer below.
    if (fd < 0 && !mapped->build_id.size)
        fd = open_path(xp_path_inside(mapped->pid, mapped->path));
    return fd >= 0 ? hold(held, fd, mapped, is_new_mapping) : NULL;
}

static xp_held_file *hold_perf_map_folder(xp_held_files *held, int32_t pid) {
    xp_dso_identity identity = {XP_DSO_ANONYMOUS, "/tmp", .pid = pid};
    xp_held_file *folder = xp_held_find(held, &identity);
    int fd = folder ? -1 : open_path(xp_path_inside(pid, identity.path));
    if (fd < 0)
        return folder;
    folder = hold(held, fd, &identity, false);
    folder->inner_pid = xp_inner_pid(pid);
    folder->process = (xp_jit_process){xp_process_user(pid), xp_process_start(pid)};
    return folder;
}

void xp_held_add(xp_held_files *held, xp_dso_identity *mapped, bool is_new_mapping) {
    if (!held || strcmp(mapped->path, "[vdso]") == 0 || strcmp(mapped->path, "[vsyscall]") == 0)
        return;
    XP_HELD_LOCK(held);
    xp_held_file *file = xp_is_anonymous_memory(mapped->path)
                             ? hold_perf_map_folder(held, mapped->pid)
                             : hold_file(held, mapped, is_new_mapping);
    if (!file)
        return;
    file->last_user = mapped->pid;
    xp_held_use(xp_held_process_of(held, mapped->pid), file);
}

xp_elf *xp_held_binary(xp_held_files *held, const xp_dso_identity *identity) {
    if (!held)
        return NULL;
    XP_HELD_LOCK(held);
    const xp_held_file *file = xp_held_find(held, identity);
    XP_AUTOFREE char *path = file && file->fd >= 0 ? path_to(file->fd) : NULL;
    xp_elf *elf = path ? xp_elf_open(path) : NULL;
    if (elf && file->copied_size) {
        free(elf->path);
        elf->path = xp_strdup(file->path);
        elf->status = file->status;
        elf->is_copy = true;
    }
    return elf;
}

char *xp_held_jit_file(xp_held_files *held, const xp_dso_identity *identity) {
    if (!held)
        return NULL;
    XP_HELD_LOCK(held);
    const xp_held_file *file = xp_held_find(held, identity);
    if (!file || file->fd < 0)
        return NULL;
    if (identity->kind == XP_DSO_ANONYMOUS)
        return xp_format("/proc/self/fd/%d/perf-%d.map", file->fd, file->inner_pid);
    return path_to(file->fd);
}

xp_jit_process xp_held_jit_process(xp_held_files *held, int32_t pid) {
    const xp_jit_process unknown = {.user = -1};
    if (!held)
        return unknown;
    XP_HELD_LOCK(held);
    const xp_held_file *folder =
        xp_held_find(held, &(xp_dso_identity){XP_DSO_ANONYMOUS, .pid = pid});
    return folder ? folder->process : unknown;
}
