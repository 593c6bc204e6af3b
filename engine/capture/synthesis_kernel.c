// Records for the code that is in the kernel already.
#include <endian.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "capture/synthesis.h"
#include "xperf/binary.h"

// More than any kernel's code, for when its real size is hidden.
enum { LARGEST_KERNEL = 64 << 20 };
enum { MOST_BPF_FUNCTIONS = 256 }; // the kernel allows no more in a program

typedef struct kernel_map {
    int32_t pid, tid;
    uint64_t start, size, offset;
    char name[80];
} kernel_map;

typedef struct kernel_symbol {
    uint64_t start;
    uint32_t size;
    uint16_t type, flags;
    char name[64];
} kernel_symbol;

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

static int by_start(const void *left, const void *right) {
    return XP_COMPARE(((const kernel_map *)left)->start, ((const kernel_map *)right)->start);
}

// Since Linux 6.4 a module's size includes its data, which lies elsewhere, so it may reach past the
// start of the next.
static void put_modules(xp_writer *writer) {
    XP_CLEANUP(close_stream) FILE *modules = fopen("/proc/modules", "re");
    struct {
        kernel_map *items;
        size_t count, capacity;
    } maps = {0};
    kernel_map listed;
    for (char name[64]; next_module(modules, &listed, name);)
        *XP_APPEND(maps) = listed;
    if (maps.count)
        qsort(maps.items, maps.count, sizeof *maps.items, by_start);
    for (size_t i = 0; i < maps.count; i++) {
        kernel_map *map = &maps.items[i];
        if (i + 1 < maps.count && map[1].start - map->start < map->size)
            map->size = map[1].start - map->start;
        put_kernel_map(writer, map);
    }
    free(maps.items);
}

// A program's functions get the names that kallsyms gives a program of one.
static void put_bpf_functions(xp_writer *writer, int fd) {
    uint64_t starts[MOST_BPF_FUNCTIONS] = {0}, tags[MOST_BPF_FUNCTIONS] = {0};
    uint32_t sizes[MOST_BPF_FUNCTIONS] = {0};
    struct bpf_prog_info program = {.nr_jited_ksyms = MOST_BPF_FUNCTIONS,
                                    .jited_ksyms = (uintptr_t)starts,
                                    .nr_jited_func_lens = MOST_BPF_FUNCTIONS,
                                    .jited_func_lens = (uintptr_t)sizes,
                                    .nr_prog_tags = MOST_BPF_FUNCTIONS,
                                    .prog_tags = (uintptr_t)tags};
    union bpf_attr request = {.info = {fd, sizeof program, (uintptr_t)&program}};
    if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof request.info) != 0)
        return;
    for (size_t i = 0; i < MOST_BPF_FUNCTIONS && starts[i]; i++) {
        kernel_symbol symbol = {starts[i], sizes[i], PERF_RECORD_KSYMBOL_TYPE_BPF, 0, ""};
        snprintf(symbol.name, sizeof symbol.name, "bpf_prog_%016" PRIx64 "%s%s", be64toh(tags[i]),
                 *program.name ? "_" : "", program.name);
        put_with_text(writer, PERF_RECORD_KSYMBOL, 0, &symbol, offsetof(kernel_symbol, name));
    }
}

// Listing them takes CAP_SYS_ADMIN.
static void put_bpf_programs(xp_writer *writer) {
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    while (syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &request, sizeof request) == 0) {
        request.prog_id = request.next_id; // the same field starts the next search
        request.next_id = 0;
        int fd = (int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &request, sizeof request);
        if (fd >= 0) {
            put_bpf_functions(writer, fd);
            close(fd);
        }
    }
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
    put_modules(writer);
    put_bpf_programs(writer);
    return true;
}
