#include "xperf/synthesis.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/memory.h"
#include "counters/records.h"
#include "perfdata/writer.h"
#include "symbols/held.h"
#include "xperf/binary.h"

// More than any kernel's code, for when its real size is hidden.
enum { LARGEST_KERNEL = 64 << 20 };

static void close_stream(FILE **stream) {
    if (*stream)
        fclose(*stream);
}

// `body` ends in a text field that starts at `text_offset`.
static void put_with_text(xp_writer *writer, uint32_t type, uint16_t misc, const void *body,
                          size_t text_offset) {
    size_t length = strlen((const char *)body + text_offset);
    xp_writer_put(writer, type, misc, body, text_offset + length + 1);
}

typedef struct kernel_map {
    int32_t pid, tid;
    uint64_t start, size, offset;
    char name[80];
} kernel_map;

static bool next_module(FILE *modules, kernel_map *map, char name[64]) {
    *map = (kernel_map){.pid = -1};
    if (!modules || fscanf(modules, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64 "%*[^\n]", name,
                           &map->size, &map->start) != 3)
        return false;
    snprintf(map->name, sizeof map->name, "[%s]", name);
    return true;
}

void xp_synthesise_build_ids(xp_writer *writer, bool with_kernel) {
    xp_build_id id;
    if (xp_build_id_of_vdso(&id))
        xp_writer_add_build_id(writer, "[vdso]", &id, false);
    if (!with_kernel)
        return;
    if (xp_build_id_of_kernel(&id))
        xp_writer_add_build_id(writer, "[kernel.kallsyms]", &id, true);
    XP_CLEANUP(close_stream) FILE *modules = fopen("/proc/modules", "re");
    kernel_map map;
    for (char name[64]; next_module(modules, &map, name);)
        if (xp_build_id_of_module(name, &id))
            xp_writer_add_build_id(writer, map.name, &id, true);
}

// The start is on the first page of kallsyms; the end would cost 45 ms of reading.
static void find_kernel_start(kernel_map *map) {
    XP_CLEANUP(close_stream) FILE *symbols = fopen("/proc/kallsyms", "re");
    char name[16];
    uint64_t address;
    while (symbols && fscanf(symbols, "%" SCNx64 " %*c %15s%*[^\n]", &address, name) == 2) {
        if (strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0) {
            snprintf(map->name, sizeof map->name, "[kernel.kallsyms]%s", name);
            map->start = map->offset = address;
            return;
        }
    }
}

static uint64_t kernel_size(void) {
    XP_CLEANUP(close_stream) FILE *memory = fopen("/proc/iomem", "re");
    uint64_t first, last;
    char use[32];
    while (memory &&
           fscanf(memory, "%" SCNx64 "-%" SCNx64 " : %31[^\n]%*[^\n]", &first, &last, use) == 3)
        if (strcmp(use, "Kernel code") == 0 && last > first)
            return last - first + 1;
    return LARGEST_KERNEL;
}

static void put_kernel_map(xp_writer *writer, const kernel_map *map) {
    put_with_text(writer, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, map,
                  offsetof(kernel_map, name));
}

bool xp_synthesise_kernel(xp_writer *writer) {
    kernel_map map = {.pid = -1, .name = "[kernel.kallsyms]_text"};
    find_kernel_start(&map);
    if (!map.start) {
        map.start = (uint64_t)INT64_MAX + 1;
        map.size = INT64_MAX;
        put_kernel_map(writer, &map);
        return false;
    }
    map.size = kernel_size();
    put_kernel_map(writer, &map);
    XP_CLEANUP(close_stream) FILE *modules = fopen("/proc/modules", "re");
    for (char name[64]; next_module(modules, &map, name);)
        put_kernel_map(writer, &map);
    return true;
}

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
    XP_AUTOFREE char *seen = xp_format("/proc/%d/root%s", tid, map->path);
    if (!xp_build_id_of_file(mapped, id))
        xp_build_id_of_inode(seen, map->inode, id);
    return id;
}

bool xp_build_id_of_inode(const char *path, uint64_t inode, xp_build_id *id) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino == inode && xp_build_id_of_file(path, id);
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

// Returns the number of mappings, or -1 if they are hidden.
static long put_mappings(xp_writer *writer, int pid, int tid, bool data_maps, xp_map *known) {
    XP_AUTOFREE char *path = xp_format("/proc/%d/maps", tid), *line = NULL;
    XP_CLEANUP(close_stream) FILE *maps = fopen(path, "re");
    if (!maps)
        return errno == EACCES ? -1 : 0;
    xp_mapping_body map = {.pid = pid, .tid = pid};
    long count = 0;
    for (size_t room = 0; getline(&line, &room, maps) > 0 && parse_mapping(line, &map); count++) {
        bool code = map.protection & PROT_EXEC;
        if (!code && !data_maps)
            continue;
        uint16_t misc = PERF_RECORD_MISC_USER | (code ? 0 : PERF_RECORD_MISC_MMAP_DATA);
        const xp_build_id *id = code && map.inode ? build_id_of(known, tid, &map) : NULL;
        if (id && id->size) {
            misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
            memset(&map.build_id, 0, sizeof map.build_id);
            map.build_id.size = id->size;
            memcpy(map.build_id.bytes, id->bytes, id->size);
            xp_writer_add_build_id(writer, map.path, id, false);
        }
        if (code)
            xp_held_add(writer->held, pid, map.path, id ? id : &(xp_build_id){0});
        put_with_text(writer, PERF_RECORD_MMAP2, misc, &map, offsetof(xp_mapping_body, path));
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
