// Records for the tasks and cgroups that exist already.
#include "capture/synthesis.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/memory.h"
#include "capture/mapped_files.h"
#include "capture/moved_text.h"
#include "perfdata/writer.h"
#include "symbols/process.h"
#include "xperf/binary.h"

void xp_synthesise_name(xp_writer *writer, int pid, int tid, const char *name) {
    struct {
        int32_t pid, tid;
        char name[16];
    } body = {pid, tid, ""};
    memcpy(body.name, name, strnlen(name, sizeof body.name - 1));
    put_with_text(writer, PERF_RECORD_COMM, 0, &body, 2 * sizeof(int32_t));
}

static void put_thread(xp_writer *writer, int pid, int tid) {
    char path[64], name[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/comm", pid, tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t size = read(fd, name, sizeof name);
    close(fd);
    if (size > 0) {
        name[size - 1] = '\0';
        xp_synthesise_name(writer, pid, tid, name);
    }
}

// Returns a thread that is likely to be running: the first one may have ended before the rest.
static int put_threads(xp_writer *writer, int pid) {
    XP_AUTOFREE char *path = xp_format("/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    int other = pid;
    for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid > 0)
            put_thread(writer, pid, tid);
        other = other == pid && tid > 0 ? tid : other;
    }
    if (tasks)
        closedir(tasks);
    return other;
}

// The mapped file itself if we may, else what the process now sees at its path.
static const xp_build_id *build_id_of(xp_map *known, int tid, const xp_mapping_body *map) {
    uint64_t key = xp_hash_mix(xp_hash_mix(map->major, (uint64_t)map->minor << 32), map->inode);
    xp_map_entry *entry = xp_map_ensure(known, key);
    if (entry->pointer)
        return entry->pointer;
    xp_build_id *id = entry->pointer = xp_alloc(1, sizeof *id);
    XP_AUTOFREE char *mapped = xp_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, map->start,
                                         map->start + map->size);
    XP_AUTOFREE char *seen = xp_path_inside(tid, map->path);
    if (!xp_build_id_of_file(mapped, id))
        xp_build_id_of_inode(seen, map->inode, id);
    return id;
}

static bool parse_mapping(const char *line, xp_mapping_body *map) {
    char access[5];
    uint64_t end;
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &map->start,
               &end, access, &map->offset, &map->major, &map->minor, &map->inode, &path_at) != 7)
        return false;
    map->size = end - map->start;
    map->generation = 0;
    map->protection = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
                      (access[2] == 'x' ? PROT_EXEC : 0);
    map->flags = access[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    const char *path = line[path_at] ? line + path_at : "//anon";
    snprintf(map->path, sizeof map->path, "%.*s", (int)strcspn(path, "\n"), path);
    return true;
}

static void put_mapping(xp_writer *writer, xp_mapping_body *map, int tid, xp_map *known) {
    bool code = map->protection & PROT_EXEC;
    uint16_t misc = PERF_RECORD_MISC_USER | (code ? 0 : PERF_RECORD_MISC_MMAP_DATA);
    const xp_build_id *id = code && map->inode ? build_id_of(known, tid, map) : NULL;
    if (id && id->size)
        xp_set_mapped_build_id(map, &misc, id);
    if (code)
        xp_note_mapped_file(writer, map, &misc, false);
    xp_list_mapped_file(writer, map, misc);
    put_with_text(writer, PERF_RECORD_MMAP2, misc, map, offsetof(xp_mapping_body, path));
}

static bool read_mapping(FILE *maps, char **line, size_t *room, xp_mapping_body *map) {
    return getline(line, room, maps) > 0 && parse_mapping(*line, map);
}

// Returns the number of mappings, or -1 if they are hidden.
static long put_mappings(xp_writer *writer, int pid, int tid, bool data_maps, xp_map *known) {
    XP_AUTOFREE char *path = xp_format("/proc/%d/maps", tid), *line = NULL;
    XP_CLEANUP(close_stream) FILE *maps = fopen(path, "re");
    if (!maps)
        return errno == EACCES ? -1 : 0;
    xp_mapping_body three[3] = {{pid, .tid = pid}, {pid, .tid = pid}, {pid, .tid = pid}};
    size_t room = 0;
    long count = 0;
    for (bool more = read_mapping(maps, &line, &room, &three[0]); more; count++) {
        const xp_mapping_body *map = &three[count % 3], *before = &three[(count + 2) % 3];
        xp_mapping_body *after = &three[(count + 1) % 3];
        more = read_mapping(maps, &line, &room, after);
        bool code = map->protection & PROT_EXEC;
        if (!code && !data_maps)
            continue;
        xp_mapping_body written = *map;
        if (code && xp_is_anonymous_memory(map->path) &&
            !xp_restore_moved_text(&written, before, tid) && more)
            xp_restore_moved_text(&written, after, tid);
        put_mapping(writer, &written, tid, known);
    }
    return count;
}

size_t xp_synthesise_processes(xp_writer *writer, const int *pids, size_t count, bool data_maps) {
    xp_map known = {0};
    size_t hidden = 0;
    for (size_t i = 0; i < count; i++) {
        int other = put_threads(writer, pids[i]);
        long mappings = put_mappings(writer, pids[i], pids[i], data_maps, &known);
        if (mappings <= 0 && other != pids[i])
            mappings = put_mappings(writer, pids[i], other, data_maps, &known);
        hidden += mappings < 0;
    }
    for (size_t i = 0; i < known.count; i++)
        free(known.items[i].pointer);
    xp_map_deinit(&known);
    return hidden;
}

void xp_synthesise_cgroups(xp_writer *writer, const char *root) {
    FTS *walk =
        fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_D)
            continue;
        struct {
            uint64_t id; // a cgroup's id is its folder's inode
            char path[PATH_MAX];
        } body = {entry->fts_statp->st_ino, "/"};
        if (entry->fts_level > 0)
            snprintf(body.path, sizeof body.path, "%s", entry->fts_path + strlen(root));
        put_with_text(writer, PERF_RECORD_CGROUP, 0, &body, sizeof body.id);
    }
    if (walk)
        fts_close(walk);
}
