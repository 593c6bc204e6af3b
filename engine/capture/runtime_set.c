#include "capture/runtime_set.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/parallel.h"
#include "capture/records.h"
#include "capture/runtime_binary.h"
#include "symbols/build_id.h"
#include "symbols/process.h"
#include "xperf/file.h"

enum { MOST_NOTES = 16, MOST_FILES = 1 << 16 };

typedef struct known_process {
    xp_runtime_process runtime;
    int32_t pid;
} known_process;

void xp_runtime_set_deinit(xp_runtime_set *set) {
    for (size_t i = 0; i < set->modules.count; i++) {
        free(set->modules.items[i].language);
        free(set->modules.items[i].symbol);
        free(set->modules.items[i].path);
    }
    for (size_t i = 0; i < set->description_count; i++) {
        free(set->descriptions[i]->segments.items);
        free(set->descriptions[i]);
    }
    for (size_t i = 0; i < set->processes.count; i++)
        free(set->processes.items[i].pointer);
    for (size_t i = 0; i < set->generating.count; i++)
        free(set->generating.items[i].pointer);
    xp_map_deinit(&set->generating);
    free(set->modules.items);
    xp_map_deinit(&set->by_file);
    xp_map_deinit(&set->processes);
    xp_interner_deinit(&set->notes);
    free(set->mappings.bytes);
}

static void note(xp_runtime_set *set, const char *text) {
    if (set->notes.count < MOST_NOTES)
        xp_intern_string(&set->notes, text);
}

void xp_runtime_set_ask(xp_runtime_set *set, xp_runtime_request *request) {
    set->service(set->context, request);
    if (request->problem)
        note(set, request->problem);
}

void xp_runtime_set_expect(xp_runtime_set *set, const struct perf_event_header *record) {
    const xp_mapping_body *map = (const void *)(record + 1);
    bool in_user = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    if (!set->modules.count || record->type != PERF_RECORD_MMAP2 || !in_user ||
        !(map->protection & PROT_EXEC) || map->path[0] != '/' || map->path[1] == '/')
        return;
    set->mappings.fd = -1;
    xp_put(&set->mappings, record, record->size);
}

// NULL if the process has ended, or has another file at that path by now.
static xp_elf *open_mapped(const struct perf_event_header *record) {
    const xp_mapping_body *map = (const void *)(record + 1);
    xp_build_id id = {0};
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        id = xp_build_id_from(map->build_id.bytes, map->build_id.size);
    for (int attempt = 0; attempt < 2; attempt++) {
        XP_AUTOFREE char *path =
            attempt ? xp_deleted_file(map->tid, map->path) : xp_path_inside(map->tid, map->path);
        xp_elf *elf = path ? xp_elf_open(path) : NULL;
        if (elf && (!id.size || xp_build_id_equal(&id, &elf->build_id)))
            return elf;
        xp_elf_close(elf);
    }
    return NULL;
}

// Returns one more than the description's number, or 0.
static uint32_t describe(xp_runtime_set *set, const xp_runtime_module *module, xp_elf *elf,
                         const char *path) {
    if (set->description_count == XP_MOST_FRAME_WALKS) {
        note(set, "there are too many builds of language runtimes, so the later ones have only "
                  "native frames; record fewer processes");
        return 0;
    }
    xp_runtime_description *made = xp_alloc(1, sizeof *made);
    xp_runtime_binary binary = {.elf = elf};
    xp_segments_read(&binary.segments, elf);
    xp_runtime_request request = {.number = set->description_count,
                                  .module_path = module->path,
                                  .binary_path = path,
                                  .binary = &binary,
                                  .walk = &made->walk};
    xp_runtime_set_ask(set, &request);
    if (!request.described) {
        free(binary.segments.items);
        free(made);
        return 0;
    }
    made->number = request.number;
    made->language = module->language;
    made->walks = request.walks;
    made->knows_generated_code = request.knows_generated_code;
    made->segments = binary.segments;
    memcpy(made->evaluators, request.evaluators, sizeof made->evaluators);
    set->descriptions[set->description_count++] = made;
    if (set->walks_fd) {
        bpf_map_update_elem(set->walks_fd, &made->number, &made->walk, BPF_ANY);
    } else if (made->walks) {
        XP_AUTOFREE char *text = xp_format(
            "running %s code has only native frames, since reading its own takes BPF; use sudo",
            module->language);
        note(set, text);
    }
    return made->number + 1;
}

static const xp_runtime_description *description_of(xp_runtime_set *set,
                                                    const struct perf_event_header *record) {
    const xp_mapping_body *map = (const void *)(record + 1);
    uint64_t file = xp_hash_bytes(&map->build_id, sizeof map->build_id);
    const xp_map_entry *known = xp_map_find(&set->by_file, file);
    if (known)
        return known->number ? set->descriptions[known->number - 1] : NULL;
    xp_elf *elf = open_mapped(record);
    if (!elf)
        return NULL;
    uint32_t found = 0;
    bool is_64_bit = elf->header.e_ident[EI_CLASS] == ELFCLASS64;
    for (size_t i = 0; is_64_bit && !found && i < set->modules.count; i++)
        if (xp_elf_exports(elf, set->modules.items[i].symbol))
            found = describe(set, &set->modules.items[i], elf, map->path);
    xp_elf_close(elf);
    if (found || set->by_file.count < MOST_FILES)
        xp_map_ensure(&set->by_file, file)->number = found;
    return found ? set->descriptions[found - 1] : NULL;
}

// False if the thread has ended. The key is blank in the middle of an exec.
static bool read_key(int32_t tid, xp_runtime_key *key) {
    enum { FIELDS_BEFORE = 23 }; // from the state, which follows the name
    XP_AUTOFREE char *path = xp_format("/proc/%d/stat", tid);
    XP_AUTOFREE char *text = xp_read_regular(path, &(size_t){0});
    char *field = text ? strrchr(text, ')') : NULL;
    if (!field || field[1] != ' ' || field[2] == 'Z')
        return false;
    for (int i = 0; field && i <= FIELDS_BEFORE; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    key->code_start = strtoull(field, &field, 10);
    key->code_end = strtoull(field, &field, 10);
    key->stack_start = strtoull(field, &field, 10);
    return true;
}

static bool is_still_mapped(const xp_mapping_body *map) {
    XP_AUTOFREE char *path = xp_format("/proc/%d/maps", map->tid);
    XP_AUTOFREE char *start = xp_format("%08" PRIx64 "-", map->start);
    XP_AUTOFREE char *text = xp_read_regular(path, &(size_t){0});
    return text && strstr(text, start);
}

static void forget_ended_processes(xp_runtime_set *set) {
    for (size_t i = set->processes.count; i-- > 0;) {
        xp_map_entry entry = set->processes.items[i];
        if (kill(((known_process *)entry.pointer)->pid, 0) != 0) {
            free(entry.pointer);
            xp_map_remove(&set->processes, entry.key);
        }
    }
}

static void add_process(xp_runtime_set *set, const xp_runtime_key *key, known_process process) {
    if (set->processes_fd)
        bpf_map_update_elem(set->processes_fd, key, &process.runtime, BPF_ANY);
    XP_HOLD(&set->processes_lock);
    if (set->processes.count >= XP_MOST_RUNTIME_PROCESSES)
        forget_ended_processes(set);
    xp_map_entry *entry = xp_map_ensure(&set->processes, xp_hash_bytes(key, sizeof *key));
    entry->pointer = xp_resize(entry->pointer, 1, sizeof process);
    *(known_process *)entry->pointer = process;
}

static void add_generating(xp_runtime_set *set, const xp_runtime_description *description,
                           const xp_mapping_body *map, uint64_t base) {
    xp_map_entry *entry = xp_map_ensure(&set->generating, map->pid);
    xp_generating_process *process = entry->pointer = xp_resize(entry->pointer, 1, sizeof *process);
    *process = (xp_generating_process){.description = description,
                                       .pid = map->pid,
                                       .serial = ++set->last_serial,
                                       .base = base,
                                       .mapped_at = map->start};
}

void xp_runtime_set_sweep(xp_runtime_set *set) {
    for (size_t i = set->generating.count; i-- > 0;) {
        xp_generating_process *process = set->generating.items[i].pointer;
        if (process->has_ended) {
            xp_map_remove(&set->generating, process->pid);
            free(process);
        } else {
            process->has_ended = kill(process->pid, 0) != 0 && errno == ESRCH;
        }
    }
}

// False if it is too early to tell.
static bool look_at_mapping(xp_runtime_set *set, const struct perf_event_header *record) {
    const xp_mapping_body *map = (const void *)(record + 1);
    const xp_runtime_description *description = description_of(set, record);
    xp_runtime_key key;
    if (!description || !read_key(map->tid, &key) || !is_still_mapped(map))
        return true;
    if (!key.code_start)
        return false;
    // A segment may begin in the middle of its first page, so the mapping's last page is surer.
    uint64_t inside = map->size - 1 - (map->size - 1) % 4096;
    uint64_t linked = xp_segments_address(&description->segments, map->offset + inside);
    xp_runtime_process runtime = {map->start + inside - linked, description->number};
    if (description->knows_generated_code)
        add_generating(set, description, map, runtime.base);
    if (description->walks)
        add_process(set, &key, (known_process){runtime, map->pid});
    return true;
}

void xp_runtime_set_update(xp_runtime_set *set) {
    // A stalled recorder's thread is cancelled, and must not be in the middle of a module.
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    size_t kept = 0;
    for (size_t at = 0, size; at < set->mappings.size; at += size) {
        const struct perf_event_header *record = (const void *)(set->mappings.bytes + at);
        size = record->size;
        if (!look_at_mapping(set, record)) {
            memmove(set->mappings.bytes + kept, record, size);
            kept += size;
        }
    }
    set->mappings.size = kept;
    pthread_setcancelstate(cancelling, NULL);
}

bool xp_runtime_of_thread(xp_runtime_set *set, int32_t tid, xp_runtime_process *process) {
    XP_HOLD(&set->processes_lock);
    xp_runtime_key key;
    if (!set->processes.count || !read_key(tid, &key))
        return false;
    const xp_map_entry *entry = xp_map_find(&set->processes, xp_hash_bytes(&key, sizeof key));
    if (entry)
        *process = ((const known_process *)entry->pointer)->runtime;
    return entry;
}
