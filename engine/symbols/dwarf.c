#include "symbols/dwarf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/version.h>
#include <string.h>
#include <unistd.h>

#include "symbols/build_id.h"
#include "symbols/line_table.h"
#include "symbols/unpack.h"
#include "xperf/file.h"

enum { DEEPEST_INLINING = 256 };

typedef struct unit {
    Dwarf_Die die; // with split DWARF, the skeleton, which has the line table
    xp_scope scope;
    xp_line_table lines;
    Dwarf_Word lines_at;
    bool has_lines; // they have been read
} unit;

struct xp_dwarf {
    xp_object *object;
    Dwarf *handle, *shared; // the latter is what dwz has factored out
    xp_elf *unpacked, *shared_file, *shared_unpacked;
    bool lacks_shared, indexed;
    struct {
        unit *items;
        size_t count, capacity;
    } units;
    xp_spans spans;
    xp_line_sections sections;
};

static bool is_split(Dwarf *handle) {
    Dwarf_CU *first;
    uint8_t type;
    return dwarf_get_units(handle, NULL, &first, NULL, &type, NULL, NULL) == 0 &&
           type == DW_UT_skeleton;
}

static Dwarf *begin(const xp_elf *elf) {
    // A copy cannot change under libdw, as the file itself could.
    Dwarf *handle = elf->is_copy ? dwarf_begin_elf(elf->handle, DWARF_C_READ, NULL) : NULL;
    if (handle && !is_split(handle))
        return handle;
    dwarf_end(handle);
    // libdw looks for .dwo files beside the binary only if it is given a descriptor.
    int fd = elf->path ? xp_open_regular(elf->path) : -1;
    struct stat status;
    bool same = fd >= 0 && fstat(fd, &status) == 0 && xp_same_contents(&elf->status, &status);
    handle =
        same ? dwarf_begin(fd, DWARF_C_READ) : dwarf_begin_elf(elf->handle, DWARF_C_READ, NULL);
    if (fd >= 0)
        close(fd);
    return handle;
}

// Split DWARF is left to libdw if it can read the file, since it looks for the rest beside that.
static Dwarf *begin_unpacked(const xp_elf *elf, xp_elf **unpacked) {
    bool has_zstd = false;
    *unpacked = xp_elf_unpack_dwarf(elf, &has_zstd);
    Dwarf *handle = *unpacked ? begin(*unpacked) : NULL;
    if (handle && (!is_split(handle) || (has_zstd && !_ELFUTILS_PREREQ(0, 189))))
        return handle;
    dwarf_end(handle);
    return begin(elf);
}

static void attach_shared(xp_dwarf *dwarf, const xp_elf *elf) {
    const char *name;
    const void *bytes;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf->handle, &name, &bytes);
    if (size <= 0)
        return;
    xp_build_id id = xp_build_id_from(bytes, size);
    XP_AUTOFREE char *real = elf->path ? realpath(elf->path, NULL) : NULL;
    char *path = name[0] == '/' || !real
                     ? xp_format("%s%s", dwarf->object->owner->options.symfs, name)
                     : xp_format("%.*s/%s", (int)(strrchr(real, '/') - real), real, name);
    dwarf->shared_file = xp_open_build(path, &id);
    if (!dwarf->shared_file)
        dwarf->shared_file = xp_object_debug_by_build_id(dwarf->object, &id);
    dwarf->shared =
        dwarf->shared_file ? begin_unpacked(dwarf->shared_file, &dwarf->shared_unpacked) : NULL;
    dwarf->lacks_shared = !dwarf->shared;
    if (dwarf->shared)
        dwarf_setalt(dwarf->handle, dwarf->shared);
}

xp_dwarf *xp_object_dwarf(xp_object *object) {
    xp_object_open(object);
    if (object->sought_dwarf)
        return object->dwarf;
    object->sought_dwarf = true;
    if (!object->segments.count)
        return NULL;
    const xp_elf *elf =
        xp_elf_has_dwarf(object->binary) ? object->binary : xp_object_debug_file(object);
    if (!xp_elf_has_dwarf(elf))
        return NULL;
    xp_dwarf *dwarf = xp_alloc(1, sizeof *dwarf);
    dwarf->object = object;
    dwarf->handle = begin_unpacked(elf, &dwarf->unpacked);
    if (!dwarf->handle) {
        xp_dwarf_free(dwarf);
        return NULL;
    }
    dwarf->sections = xp_line_sections_of(dwarf->handle);
    attach_shared(dwarf, elf);
    return object->dwarf = dwarf;
}

void xp_dwarf_free(xp_dwarf *dwarf) {
    if (!dwarf)
        return;
    for (size_t i = 0; i < dwarf->units.count; i++) {
        xp_scope_deinit(&dwarf->units.items[i].scope);
        xp_line_table_deinit(&dwarf->units.items[i].lines);
    }
    free(dwarf->units.items);
    free(dwarf->spans.items);
    dwarf_end(dwarf->handle);
    dwarf_end(dwarf->shared);
    xp_elf_close(dwarf->shared_file);
    xp_elf_close(dwarf->shared_unpacked);
    xp_elf_close(dwarf->unpacked);
    free(dwarf);
}

Dwarf *xp_dwarf_handle(const xp_dwarf *dwarf) {
    return dwarf->handle;
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number) {
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

// Asks the units themselves, since clang writes no .debug_aranges.
static void index_units(xp_dwarf *dwarf) {
    dwarf->indexed = true;
    Dwarf_Die die;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf->handle, at, &at, NULL, NULL, &die, NULL) == 0;)
        if (die.addr && xp_spans_add(&dwarf->spans, &die, dwarf->units.count)) {
            unit *added = XP_APPEND(dwarf->units);
            *added = (unit){.die = die, .lines_at = UINT64_MAX};
            number_of(&die, DW_AT_stmt_list, &added->lines_at);
        }
    xp_spans_sort(&dwarf->spans);
}

static unit *unit_over(xp_dwarf *dwarf, uint64_t address) {
    if (!dwarf->indexed)
        index_units(dwarf);
    const xp_span *span = xp_spans_find(&dwarf->spans, address);
    return span ? &dwarf->units.items[span->item] : NULL;
}

// The scope of the whole unit, which with split DWARF lies in another file.
static xp_scope *scope_of(unit *in) {
    if (!in->scope.die.addr) {
        Dwarf_Die split = {0};
        dwarf_cu_info(in->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
        in->scope.die = split.addr ? split : in->die;
    }
    return &in->scope;
}

typedef struct unread_units {
    const xp_line_sections *sections;
    unit **items;
    size_t count, capacity;
} unread_units;

static void read_lines(void *context, size_t job, unsigned worker) {
    (void)worker;
    const unread_units *unread = context;
    xp_line_table_read(&unread->items[job]->lines, unread->sections, unread->items[job]->lines_at);
}

void xp_dwarf_read_lines(xp_dwarf *dwarf, const uint64_t *addresses, size_t count) {
    unread_units unread = {.sections = &dwarf->sections};
    for (size_t i = 0; i < count; i++) {
        unit *in = unit_over(dwarf, addresses[i]);
        if (in && !in->has_lines) {
            in->has_lines = true;
            *XP_APPEND(unread) = in;
        }
    }
    xp_parallel_for(unread.count, xp_worker_count(), read_lines, &unread);
    free(unread.items);
}

// Drops "." and resolves ".." in place, by the text alone: the folders may be long gone.
static void normalise(char *path) {
    char *floor = path + (*path == '/'), *out = floor;
    for (const char *part = floor; *part;) {
        size_t length = strcspn(part, "/");
        const char *next = part + length + (part[length] == '/');
        bool up = length == 2 && part[0] == '.' && part[1] == '.';
        if (up && out > floor) {
            for (out--; out > floor && out[-1] != '/';)
                out--;
        } else if (length && !(length == 1 && *part == '.')) {
            out = (char *)memmove(out, part, next - part) + (next - part);
            floor = up ? out : floor;
        }
        part = next;
    }
    *out = '\0';
}

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static char *join(const char *folder, const char *file) {
    return folder && *folder && *file != '/' ? xp_format("%s/%s", folder, file) : xp_strdup(file);
}

static const char *full_path(xp_dwarf *dwarf, unit *in, const char *folder, const char *file) {
    if (!file)
        return NULL;
    XP_AUTOFREE char *given = join(folder, file);
    XP_AUTOFREE char *path = join(text_of(&in->die, DW_AT_comp_dir), given);
    normalise(path);
    return xp_intern_string(&dwarf->object->strings, path);
}

static const char *numbered_file(xp_dwarf *dwarf, unit *in, uint64_t number) {
    if (number >= in->lines.files.count)
        return NULL;
    xp_line_file *file = &in->lines.files.items[number];
    if (!file->path)
        file->path = full_path(dwarf, in, file->folder, file->name);
    return file->path;
}

static void describe(xp_dwarf *dwarf, unit *in, xp_scope *scope) {
    const char *name = text_of(&scope->die, DW_AT_linkage_name);
    name = name ? name : text_of(&scope->die, DW_AT_MIPS_linkage_name);
    name = name ? name : text_of(&scope->die, DW_AT_name);
    scope->name = xp_intern_string(&dwarf->object->strings,
                                   name ? xp_object_demangle(dwarf->object, name) : "[unknown]");
    Dwarf_Word number;
    if (number_of(&scope->die, DW_AT_call_line, &number))
        scope->call_line = number;
    if (number_of(&scope->die, DW_AT_call_file, &number))
        scope->call_file = numbered_file(dwarf, in, number);
}

static xp_source_frame line_in(xp_dwarf *dwarf, unit *in, uint64_t address) {
    if (in && !in->has_lines)
        xp_dwarf_read_lines(dwarf, &address, 1);
    const xp_line *row = in ? xp_line_table_find(&in->lines, address) : NULL;
    return row ? (xp_source_frame){NULL, numbered_file(dwarf, in, row->file), row->number}
               : (xp_source_frame){0};
}

xp_source_frame xp_dwarf_find_line(xp_dwarf *dwarf, uint64_t address) {
    return line_in(dwarf, unit_over(dwarf, address), address);
}

size_t xp_dwarf_find_source(xp_dwarf *dwarf, uint64_t address, xp_source_frame *frames,
                            size_t capacity) {
    unit *in = unit_over(dwarf, address);
    if (!in || !capacity)
        return 0;
    xp_source_frame place = line_in(dwarf, in, address);

    xp_scope *chain[DEEPEST_INLINING];
    size_t depth =
        dwarf->lacks_shared ? 0 : xp_scope_chain(scope_of(in), address, chain, XP_LENGTH(chain));
    frames[0] = place;
    if (!depth)
        return place.file || place.line;
    size_t count = 0;
    for (; depth && count < capacity; count++) {
        xp_scope *scope = chain[--depth];
        if (!scope->name)
            describe(dwarf, in, scope);
        frames[count] = (xp_source_frame){scope->name, place.file, place.line};
        place = (xp_source_frame){NULL, scope->call_file, scope->call_line};
    }
    return count;
}

const char *xp_dwarf_unit_name(xp_dwarf *dwarf, uint64_t address) {
    unit *in = unit_over(dwarf, address);
    return in ? full_path(dwarf, in, NULL, text_of(&scope_of(in)->die, DW_AT_name)) : NULL;
}
