// Names in the kernel and its modules.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "symbols/elf_symbols.h"
#include "symbols/object.h"
#include "xperf/binary.h"
#include "xperf/file.h"

enum { PAGE = 4096, CHUNK = 1 << 16, USUAL_LISTING = 1 << 24 };

typedef struct listed_symbol {
    uint64_t address;
    char type;
    char *name, *name_end;
    const char *module; // "[ext4]" and what follows it, or NULL
} listed_symbol;

// Reads in steps, so that a prefetch that nobody needs any more can stop. Closes `fd`.
static char *read_listing(const xp_symbols *symbols, int fd) {
    if (fd < 0)
        return NULL;
    size_t size = 0, capacity = 0;
    char *text = xp_reserve(NULL, &capacity, USUAL_LISTING, 1);
    for (ssize_t got = 1; got > 0 && !symbols->closing; size += got > 0 ? got : 0) {
        text = xp_reserve(text, &capacity, size + CHUNK + 1, 1);
        got = TEMP_FAILURE_RETRY(read(fd, text + size, CHUNK));
    }
    text[symbols->closing ? 0 : size] = '\0';
    close(fd);
    return text;
}

static char *read_own_listing(const xp_symbols *symbols) {
    const char *path = symbols->options.kallsyms ? symbols->options.kallsyms : "/proc/kallsyms";
    return read_listing(symbols, open(path, O_RDONLY | O_CLOEXEC));
}

static void read_shared_listing(xp_symbols *symbols) {
    XP_HOLD(&symbols->listing_lock);
    if (symbols->module_listing)
        return;
    char *text = symbols->kernel_listing = read_own_listing(symbols);
    const char *first = text ? strchr(text, '\t') : NULL;
    while (first && first > text && first[-1] != '\n')
        first--;
    symbols->module_listing = xp_strdup(first ? first : "");
}

// A recording that names a second kernel has it read again.
static char *take_kernel_listing(xp_symbols *symbols) {
    read_shared_listing(symbols);
    XP_HOLD(&symbols->listing_lock);
    char *text = symbols->kernel_listing;
    symbols->kernel_listing = NULL;
    return text ? text : read_own_listing(symbols);
}

// Parses the next line, "ADDRESS TYPE NAME[\t[MODULE]]", that names code or data.
static bool next_symbol(char **text, listed_symbol *symbol) {
    while (**text) {
        char *at = *text, *end = strchrnul(at, '\n');
        *text = *end ? end + 1 : end;
        uint64_t address = 0;
        for (; *at > ' '; at++) // the low four bits of a letter are its value less nine
            address = address << 4 | (((*at & 15) + (*at >> 6) * 9) & 15);
        if (end - at < 4 || at[2] != ' ' || at[3] == '$')
            continue;
        char *tab = memchr(at, '\t', end - at), kind = at[1] | 0x20;
        *symbol = (listed_symbol){.address = address,
                                  .type = at[1],
                                  .name = at + 3,
                                  .name_end = tab ? tab : end - (end[-1] == '\r'),
                                  .module = tab ? tab + 1 : NULL};
        if (kind == 't' || kind == 'w' || kind == 'd' || kind == 'b')
            return true;
    }
    return false;
}

static void shift_table(xp_symbol_table *table, uint64_t shift) {
    for (size_t i = 0; shift && i < table->count; i++) {
        table->items[i].symbol.start += shift;
        table->items[i].symbol.end += shift;
    }
}

// How far the recorded kernel lay from the addresses in its unfinished table.
static uint64_t displacement(const xp_object *object) {
    const xp_dso_identity *identity = &object->dso.identity;
    if (identity->reference_symbol && identity->reference_address)
        for (size_t i = 0; i < object->table.count; i++)
            if (strcmp(object->table.items[i].symbol.raw_name, identity->reference_symbol) == 0)
                return identity->reference_address - object->table.items[i].symbol.start;
    return 0;
}

// Takes the listing, which may be NULL.
static bool load_kallsyms(xp_object *object, char *listing) {
    free(object->text);
    char *at = object->text = listing;
    for (listed_symbol symbol; at && next_symbol(&at, &symbol);)
        if (symbol.address && !symbol.module) {
            *symbol.name_end = '\0';
            xp_table_add(&object->table, symbol.address, 0, symbol.name);
        }
    return object->table.count;
}

static bool load_vmlinux(xp_object *object, xp_elf *elf) {
    const xp_build_id *recorded = &object->dso.identity.build_id;
    if (elf && (!recorded->size || xp_build_id_equal(&elf->build_id, recorded))) {
        object->binary = elf;
        object->source_files =
            xp_elf_add_symbols(&object->table, elf, SHT_SYMTAB, &(xp_segments){0});
    } else {
        xp_elf_close(elf);
    }
    return object->table.count;
}

static bool is_running(const xp_object *kernel) {
    const xp_build_id *recorded = &kernel->dso.identity.build_id;
    xp_build_id running;
    if (!recorded->size)
        return xp_symbols_same_release(kernel->owner);
    return xp_build_id_of_kernel(&running) && xp_build_id_equal(&running, recorded);
}

static void load_running(xp_object *object) {
    if (!load_kallsyms(object, take_kernel_listing(object->owner)))
        xp_object_complain(object, "the kernel hides its addresses from this user; run as root, or "
                                   "set kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1");
    else if (!object->dso.identity.build_id.size && displacement(object))
        object->table.count = 0; // with no build-id, only the same boot vouches for the kernel
}

// perf 6.1 names the kernel only when it finishes a file. A file that was written since this boot,
// of a kernel that begins and ends where the running one does, is of this boot.
static void load_if_this_boot(xp_object *object) {
    const xp_dso_identity *identity = &object->dso.identity;
    struct sysinfo system;
    sysinfo(&system);
    if (!identity->reference_address ||
        (time_t)(object->owner->options.recorded_at / 1000000000) < time(NULL) - system.uptime)
        return;
    load_running(object);
    bool ends_alike = false;
    for (size_t i = 0; i < object->table.count; i++) {
        const xp_symbol *symbol = &object->table.items[i].symbol;
        ends_alike |=
            symbol->start == identity->recorded_end && !strcmp(symbol->raw_name, "_etext");
    }
    if (!ends_alike)
        object->table.count = 0;
}

static void load_default(xp_object *object) {
    const xp_dso_identity *identity = &object->dso.identity;
    // perf's copy comes first: the kernel takes 20 times longer to print its own.
    if (identity->build_id.size && identity->reference_address) {
        XP_AUTOFREE char *copy = xp_object_cache_path(object, "/kallsyms");
        if (load_kallsyms(object, read_listing(object->owner, xp_open_regular(copy))))
            return;
    }
    if (is_running(object))
        load_running(object);
    else if (!identity->build_id.size && !object->owner->options.kernel_release)
        load_if_this_boot(object);
    if (!object->table.count && identity->build_id.size && identity->reference_address)
        load_vmlinux(object, xp_object_debug_by_build_id(object, &identity->build_id));
    if (!object->table.count)
        xp_object_complain(object, "it is not known to be the running kernel; pass a copy of the "
                                   "recorded machine's /proc/kallsyms as --kallsyms");
}

void xp_object_load_kernel(xp_object *object) {
    const xp_symbol_options *options = &object->owner->options;
    if (options->kallsyms) {
        if (!load_kallsyms(object, take_kernel_listing(object->owner)))
            xp_object_complain(object, "%s lists no addresses; copy /proc/kallsyms as root",
                               options->kallsyms);
    } else if (options->vmlinux) {
        if (!load_vmlinux(object, xp_elf_open(options->vmlinux)))
            xp_object_complain(object, "%s is not the recorded kernel's vmlinux, with symbols",
                               options->vmlinux);
    } else {
        load_default(object);
    }
    uint64_t shift = displacement(object);
    shift_table(&object->table, shift);
    if (object->binary)
        *XP_APPEND(object->segments) = (xp_segment){shift, 0, UINT64_MAX};
    xp_table_finish(&object->table);
}

static bool is_listed(const xp_object *module) {
    const xp_dso_identity *identity = &module->dso.identity;
    const xp_object *kernel = module->owner->kernel;
    if (module->owner->options.kallsyms)
        return true;
    if (!identity->build_id.size)
        return kernel && is_running(kernel);
    XP_AUTOFREE char *name = xp_strdup(identity->module + (identity->module[0] == '['));
    *strchrnul(name, ']') = '\0';
    xp_build_id running;
    return xp_build_id_of_module(name, &running) &&
           xp_build_id_equal(&running, &identity->build_id);
}

// A module's code starts on a page, wherever this boot has put it.
static void load_listed_module(xp_object *object) {
    const char *name = object->dso.identity.module;
    size_t length = strlen(name);
    uint64_t base = UINT64_MAX;
    read_shared_listing(object->owner);
    char *at = object->owner->module_listing;
    for (listed_symbol symbol; next_symbol(&at, &symbol);) {
        if (!symbol.address || !symbol.module || strncmp(symbol.module, name, length) != 0 ||
            ((symbol.type | 0x20) != 't' && (symbol.type | 0x20) != 'w'))
            continue;
        base = symbol.address < base ? symbol.address : base;
        xp_table_add(
            &object->table, symbol.address, 0,
            xp_arena_copy(&object->strings.arena, symbol.name, symbol.name_end - symbol.name));
    }
    shift_table(&object->table, -(base / PAGE * PAGE));
    xp_table_finish(&object->table);
}

void xp_object_load_module(xp_object *object) {
    if (is_listed(object))
        load_listed_module(object);
    if (object->table.count)
        return;
    xp_object_complain(object, "the running kernel does not list this module; pass a copy of the "
                               "recorded machine's /proc/kallsyms, made as root, as --kallsyms");
    if (object->dso.identity.build_id.size)
        xp_object_load_elf(object);
}
