#include "samples/mapping.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/memory.h"
#include "perfdata/decode.h"
#include "perfdata/format.h"
#include "perfdata/runtime_frame.h"
#include "samples/compat.h"
#include "symbols/build_id.h"
#include "symbols/process.h"
#include "symbols/runtime_names.h"

enum { WORK_PER_MAPPING = 512 };

static const char kernel_name[] = "[kernel.kallsyms]";

typedef struct mapping {
    xp_task_ids task;
    uint64_t start, size, file_offset, moment;
    bool executable;
    xp_dso_identity identity;
} mapping;

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

// Where ".ko" starts in "ext4.ko" or "ext4.ko.xz"; NULL for other files.
static const char *module_suffix(const char *path) {
    const char *suffix = strstr(base_name(path), ".ko");
    return suffix && (!suffix[3] || suffix[3] == '.') ? suffix : NULL;
}

void xp_apply_build_id(xp_machine *machine, uint16_t misc, xp_cursor body) {
    xp_cursor_u32(&body);
    const uint8_t *bytes = xp_cursor_take(&body, XP_BUILD_ID_FIELD);
    const char *path = xp_cursor_string(&body);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.overrun || xp_is_guest_mode(mode))
        return;
    uint32_t name = xp_intern(&machine->listed_paths, path, strlen(path));
    if (name == machine->build_ids.count)
        (void)XP_APPEND(machine->build_ids);
    machine->build_ids.items[name] =
        xp_build_id_from(bytes, misc & XP_MISC_BUILD_ID_SIZE ? bytes[20] : 20);
    bool is_module = module_suffix(path) || (path[0] == '[' && !starts_with(path, kernel_name));
    if (mode == PERF_RECORD_MISC_KERNEL && !is_module && !machine->kernel_path)
        machine->kernel_path = machine->listed_paths.items[name].bytes;
}

static void look_up_build_id(xp_machine *machine, const char *path, xp_build_id *id) {
    uint32_t name;
    if (!id->size && xp_interner_find(&machine->listed_paths, path, strlen(path), &name))
        *id = machine->build_ids.items[name];
}

static void add_to(xp_machine *machine, xp_space *space, const mapping *map, xp_dso *dso,
                   uint64_t offset) {
    if (!map->size)
        return;
    uint64_t last = map->start + (map->size - 1);
    xp_extent extent = {map->start,
                        last < map->start ? UINT64_MAX : last,
                        {map->moment, UINT64_MAX},
                        dso,
                        offset - map->start};
    machine->overwork +=
        (int64_t)xp_space_map(space, extent, ++machine->threads.stamps) - WORK_PER_MAPPING;
}

static void map_kernel_image(xp_machine *machine, mapping *map) {
    xp_dso_identity *identity = &map->identity;
    const char *recorded = machine->kernel_path ? machine->kernel_path : kernel_name;
    identity->kind = XP_DSO_KERNEL;
    identity->reference_symbol = identity->path + strlen(kernel_name);
    identity->reference_address = map->file_offset;
    identity->recorded_end = map->start + map->size;
    identity->path = recorded;
    identity->name = strstr(recorded, "vmlinux") ? "[kernel.vmlinux]" : kernel_name;
    look_up_build_id(machine, recorded, &identity->build_id);
    // A recorder that was not allowed to see the kernel's addresses leaves them zero.
    if (!map->start && !map->size)
        map->size = UINT64_MAX;
    machine->kernel_dso = xp_symbols_dso(machine->symbols, identity);
    add_to(machine, machine->kernel, map, machine->kernel_dso, map->start);
}

static char *with_underscores(char *name) {
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

// Since Linux 6.4 a module's size includes its data, which lies elsewhere. So a module ends where
// other code begins, whichever of the two is listed first.
static void end_module_at(xp_machine *machine, uint64_t address, uint64_t moment) {
    xp_extent module = xp_space_find(machine->kernel, address, UINT64_MAX);
    if (!module.dso || module.dso->identity.kind != XP_DSO_MODULE || address + module.bias == 0)
        return;
    mapping rest = {.start = address, .size = module.last - address + 1, .moment = moment};
    add_to(machine, machine->kernel, &rest, machine->unknown, address);
}

static void end_before_next_module(const xp_machine *machine, mapping *map) {
    enum { MOST_STEPS = 16 };
    xp_extent next = xp_space_find(machine->kernel, map->start, UINT64_MAX);
    for (int i = 0; i < MOST_STEPS && next.last - map->start < map->size - 1; i++) {
        next = xp_space_find(machine->kernel, next.last + 1, UINT64_MAX);
        if (next.dso && next.dso->identity.kind == XP_DSO_MODULE && next.first + next.bias == 0) {
            map->size = next.first - map->start;
            return;
        }
    }
}

static void map_module(xp_machine *machine, mapping *map) {
    xp_dso_identity *identity = &map->identity;
    const char *name = base_name(identity->path), *suffix = module_suffix(identity->path);
    XP_AUTOFREE char *file = with_underscores(xp_strdup(name));
    XP_AUTOFREE char *module =
        suffix ? xp_format("[%.*s]", (int)(suffix - name), file) : xp_strdup(file);
    // perf knows a module's file for one only if it is plain, gzip or xz.
    bool is_known =
        suffix && (!suffix[3] || strcmp(suffix, ".ko.gz") == 0 || strcmp(suffix, ".ko.xz") == 0);
    identity->kind = XP_DSO_MODULE;
    identity->module = module;
    identity->name = is_known ? module : name[0] == '[' ? name : file;
    look_up_build_id(machine, identity->path, &identity->build_id);
    if (!map->size)
        return;
    end_module_at(machine, map->start, map->moment);
    end_before_next_module(machine, map);
    add_to(machine, machine->kernel, map, xp_symbols_dso(machine->symbols, identity), 0);
}

static void map_in_kernel(xp_machine *machine, mapping *map) {
    const char *path = map->identity.path;
    if (starts_with(path, kernel_name))
        map_kernel_image(machine, map);
    else if (path[0] == '/' || path[0] == '[')
        map_module(machine, map);
    else if (machine->kernel_dso && starts_with(path, "__entry")) // a second view of kernel code
        add_to(machine, machine->kernel, map, machine->kernel_dso, map->file_offset);
}

// A JIT maps its dump only to announce it.
static void note_jitdump(xp_machine *machine, const mapping *map) {
    if (fnmatch("jit-[0-9]*.dump", base_name(map->identity.path), 0) != 0)
        return;
    XP_AUTOFREE char *name = xp_format("[JIT] tid %d", map->task.pid);
    xp_dso_identity identity = map->identity;
    identity.kind = XP_DSO_JITDUMP;
    identity.name = name;
    xp_map_entry *entry = xp_map_ensure(&machine->jitdumps, map->task.pid);
    xp_mapped_jitdump *dump = entry->pointer = xp_resize(entry->pointer, 1, sizeof *dump);
    *dump = (xp_mapped_jitdump){xp_symbols_dso(machine->symbols, &identity), map->moment};
}

// No later than the time of day of a moment, in ns since 1970; or 0.
static uint64_t earliest_time_of_day(const xp_machine *machine, uint64_t moment) {
    const uint64_t hour = 3600000000000;
    if (!moment)
        return 0;
    if (machine->clock.moment)
        return machine->clock.wall + (moment - machine->clock.moment);
    // perf's own clock counts from the start of the machine, which need not have been this one.
    uint64_t guess = xp_boot_time_ns() + moment;
    guess = guess < machine->recorded_at ? guess : machine->recorded_at;
    return guess > hour ? guess - hour : 0;
}

// Servers move their code onto huge pages, by mapping anonymous memory in its place. Returns the
// code that a new anonymous mapping takes the place of, or an extent with no object.
static xp_extent moved_text(const xp_space *space, const mapping *map) {
    uint64_t last = map->start + (map->size - 1);
    // A program is never unloaded. A library may be, with no record, and a JIT may get its
    // addresses.
    xp_extent text = space->program_text;
    if (!text.dso || last < text.first || map->start > text.last) {
        text = xp_space_find(space, map->start, UINT64_MAX);
        bool is_whole = map->start == text.first && last == text.last;
        bool is_huge_pages = last <= text.last && (map->start | map->size) % XP_HUGE_PAGE == 0;
        bool is_program = text.dso == space->program_text.dso; // it may have several code segments
        if (!text.dso || text.dso->identity.kind != XP_DSO_FILE ||
            !(is_program || is_whole || is_huge_pages))
            return (xp_extent){0};
    }
    text.first = text.first > map->start ? text.first : map->start;
    text.last = text.last < last ? text.last : last;
    return text;
}

static void add_to_process(xp_machine *machine, xp_space *space, const mapping *map,
                           uint64_t offset) {
    xp_dso *dso = xp_symbols_dso(machine->symbols, &map->identity);
    xp_dso_kind kind = dso->identity.kind;
    if (kind == XP_DSO_FILE && map->executable && map->size && !space->program_text.dso)
        space->program_text = (xp_extent){map->start, map->start + (map->size - 1), .dso = dso,
                                          .bias = offset - map->start};
    xp_extent text = kind == XP_DSO_ANONYMOUS ? moved_text(space, map) : (xp_extent){0};
    add_to(machine, space, map, dso, offset);
    if (text.dso) {
        mapping again = {.start = text.first, text.last - text.first + 1, .moment = map->moment};
        add_to(machine, space, &again, text.dso, text.first + text.bias);
    }
}

static void map_in_process(xp_machine *machine, mapping *map) {
    xp_thread *thread = xp_threads_find(&machine->threads, map->task.pid, map->task.tid, UINT64_MAX,
                                        &(xp_validity){0});
    xp_dso_identity *identity = &map->identity;
    uint64_t offset = map->file_offset;
    char path[32], name[32];
    identity->name = base_name(identity->path);
    if (machine->clock.moment && map->moment > machine->clock.moment)
        identity->mapped_at = machine->clock.wall + (map->moment - machine->clock.moment);
    note_jitdump(machine, map);
    // Some tools rewrite a JIT's mapping to name its perf map.
    bool is_perf_map = fnmatch("/tmp/perf-[0-9]*.map", identity->path, FNM_PATHNAME) == 0;
    if (!xp_is_anonymous_memory(identity->path) && !is_perf_map) {
        identity->kind = strcmp(identity->path, "[vdso]") == 0 ? XP_DSO_VDSO : XP_DSO_FILE;
        offset = identity->kind == XP_DSO_VDSO ? 0 : offset;
        // A 32-bit process has a vDSO of its own, under the same name as the one that is listed.
        bool is_low = machine->is_64_bit && map->start <= UINT32_MAX;
        if (identity->kind == XP_DSO_VDSO)
            xp_space_set_32_bit(thread->space, is_low, map->moment);
        if (identity->kind == XP_DSO_VDSO && is_low)
            identity->inode = XP_COMPATIBLE_VDSO;
        else
            look_up_build_id(machine, identity->path, &identity->build_id);
    } else if (map->executable) {
        const char *label = identity->path;
        int pid = is_perf_map ? (int)strtol(strchr(label, '-') + 1, NULL, 10) : map->task.pid;
        snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
        snprintf(name, sizeof name, "[JIT] tid %d", pid);
        *identity = (xp_dso_identity){XP_DSO_ANONYMOUS, path, name, .pid = pid};
        if (pid == map->task.pid)
            identity->started_at = earliest_time_of_day(machine, thread->space->born_at);
        if (starts_with(label, "[anon:")) { // memory that the program named is an object of its own
            identity->name = label;
            identity->inode = xp_hash_bytes(label, strlen(label));
        }
        offset = map->start;
    } else {
        *identity = (xp_dso_identity){XP_DSO_DATA, identity->path, identity->name, .pid = -1};
        offset = map->start;
    }
    add_to_process(machine, thread->space, map, offset);
}

static void read_file_identity(xp_cursor *body, uint16_t misc, mapping *map) {
    xp_cursor file = xp_cursor_slice(body, 24);
    map->executable = xp_cursor_u32(body) & PROT_EXEC;
    xp_cursor_u32(body);
    if (body->overrun)
        return;
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        map->identity.build_id = xp_build_id_from(file.at + 4, file.at[0]);
    } else {
        uint64_t major = xp_cursor_u32(&file);
        map->identity.device = makedev(major, xp_cursor_u32(&file));
        map->identity.inode = xp_cursor_u64(&file);
        map->identity.version = xp_version_in(xp_cursor_u64(&file));
    }
}

void xp_apply_mapping(xp_machine *machine, const uint8_t *record, uint64_t moment) {
    xp_cursor body = xp_record_body(record);
    uint16_t misc = xp_load16(record + 4);
    mapping map = {.moment = moment, .executable = !(misc & PERF_RECORD_MISC_MMAP_DATA)};
    map.identity.pid = map.task.pid = (int32_t)xp_cursor_u32(&body);
    map.task.tid = (int32_t)xp_cursor_u32(&body);
    map.start = xp_cursor_u64(&body);
    map.size = xp_cursor_u64(&body);
    map.file_offset = xp_cursor_u64(&body);
    if (xp_record_type(record) == PERF_RECORD_MMAP2)
        read_file_identity(&body, misc, &map);
    map.identity.path = xp_cursor_string(&body);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    // `perf inject` marks a host's mapping as a guest's if it first meets it in a kernel sample.
    if (body.overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL)
        return;
    if (mode == PERF_RECORD_MISC_KERNEL)
        map_in_kernel(machine, &map);
    else
        map_in_process(machine, &map);
}

// These addresses are the same in every process, so they are kept with the kernel's.
static void map_runtime_frame(xp_machine *machine, mapping *map, const char *lines) {
    if (!xp_is_runtime_frame(map->start) || machine->skips_runtime_frames)
        return;
    XP_AUTOFREE char *copy = xp_strdup(lines);
    char *language = copy;
    const char *function = strsep(&language, "\n"), *file = strsep(&language, "\n");
    if (!language)
        return;
    XP_AUTOFREE char *name = xp_format("[%s]", language);
    xp_dso *dso =
        xp_symbols_dso(machine->symbols, &(xp_dso_identity){XP_DSO_RUNTIME, name, name, .pid = -1});
    uint32_t line = map->size;
    map->size = 1;
    add_to(machine, machine->kernel, map, dso, xp_dso_add_runtime_frame(dso, function, file, line));
}

void xp_apply_kernel_symbol(xp_machine *machine, xp_cursor body, uint64_t moment) {
    mapping map = {.moment = moment};
    map.start = xp_cursor_u64(&body);
    map.size = xp_cursor_u32(&body);
    uint16_t type = xp_cursor_u16(&body);
    bool removed = xp_cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    const char *name = xp_cursor_string(&body);
    if (type == XP_KSYMBOL_TYPE_FRAME && !body.overrun)
        map_runtime_frame(machine, &map, name);
    if (body.overrun || removed)
        return;
    end_module_at(machine, map.start, moment);
    const xp_dso *holder = xp_space_find(machine->kernel, map.start, UINT64_MAX).dso;
    if (holder && holder != machine->unknown && holder->identity.kind != XP_DSO_BPF)
        return;
    xp_dso *dso =
        xp_symbols_dso(machine->symbols, &(xp_dso_identity){XP_DSO_BPF, name, name, .pid = -1});
    xp_dso_add_symbol(dso, 0, map.size, name);
    add_to(machine, machine->kernel, &map, dso, 0);
}
