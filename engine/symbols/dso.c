// Loads an object's symbols and answers questions about them.
#include <string.h>

#include "symbols/debuginfod.h"
#include "symbols/demangle.h"
#include "symbols/elf_symbols.h"
#include "symbols/go_program.h"
#include "symbols/jit_file.h"

void xp_object_complain(xp_object *object, const char *format, ...) {
    if (object->problem)
        return;
    va_list args;
    va_start(args, format);
    XP_AUTOFREE char *text = xp_vformat(format, args);
    va_end(args);
    object->problem = xp_intern_string(&object->strings, text);
}

// A full symbol table has the exported symbols too, so reading both would only double the work.
static size_t exported_count(const xp_elf *elf) {
    GElf_Shdr header;
    bool present = xp_elf_section_of_type(elf, SHT_DYNSYM, &header) && header.sh_entsize;
    return present ? header.sh_size / header.sh_entsize : 0;
}

static const char *cure_for_stripping(const xp_object *object) {
    if (!xp_debuginfod_is_set() || object->owner->options.offline)
        return "install its debug symbols or set DEBUGINFOD_URLS";
    if (object->owner->options.live)
        return "install its debug symbols, or fetch them first with 'debuginfod-find debuginfo "
               "FILE', since a live run does not wait for the network";
    return "install its debug symbols, since no debuginfod server supplied them";
}

void xp_object_add_elf_symbols(xp_object *object) {
    xp_symbol_table *table = &object->table;
    const xp_segments *segments = &object->segments;
    object->source_files = xp_elf_add_symbols(table, object->binary, SHT_SYMTAB, segments);
    if (!object->source_files)
        object->source_files =
            xp_elf_add_symbols(table, xp_object_debug_file(object), SHT_SYMTAB, segments);
    if (!object->source_files && object->binary) {
        object->debugdata = xp_elf_of_debugdata(object->binary);
        object->source_files = xp_elf_add_symbols(table, object->debugdata, SHT_SYMTAB, segments);
    }
    object->is_stripped = !object->source_files && object->binary;
    if (object->is_stripped) {
        xp_object_add_go_symbols(object);
        xp_object_complain(object, "it is stripped; %s", cure_for_stripping(object));
    }
    if (object->is_stripped || object->debugdata || table->count < exported_count(object->binary))
        xp_elf_add_symbols(table, object->binary, SHT_DYNSYM, segments);
}

static void read_elf_symbols(xp_object *object) {
    xp_object_open(object);
    xp_object_add_elf_symbols(object);
    xp_table_finish(&object->table);
    if (object->binary)
        xp_elf_add_stubs(&object->stubs, object->binary, &object->table, &object->segments,
                         &object->stubs.names);
    xp_table_finish(&object->stubs);
}

void xp_object_load_elf(xp_object *object) {
    read_elf_symbols(object);
    if (!xp_object_is_rewritten(object))
        return;
    // What was just read may be part of one build and part of another.
    xp_object_unload(object);
    xp_object_complain(object, "the file was rewritten while it was being read; try again");
}

void xp_object_unload(xp_object *object) {
    xp_table_deinit(&object->table);
    xp_table_deinit(&object->stubs);
    xp_table_deinit(&object->bounds);
    xp_elf_close(object->debugdata);
    xp_map_deinit(&object->names);
    xp_map_deinit(&object->origins);
    xp_index_deinit(&object->namesakes);
    xp_interner_deinit(&object->labels);
    object->debugdata = NULL;
    object->source_files = object->problem = NULL;
    object->sought_bounds = false;
    object->loaded = false;
}

void xp_object_load(xp_object *object) {
    if (object->loaded)
        return;
    XP_ASK(object);
    if (object->loaded)
        return;
    switch (object->dso.identity.kind) {
    case XP_DSO_FILE:
    case XP_DSO_VDSO:
        xp_object_load_elf(object);
        break;
    case XP_DSO_KERNEL:
        xp_object_load_kernel(object);
        break;
    case XP_DSO_MODULE:
        xp_object_load_module(object);
        break;
    case XP_DSO_ANONYMOUS:
        xp_object_read_jit_file(object);
        break;
    default:
        break;
    }
    object->loaded = true;
}

void xp_object_load_while_in_reach(xp_object *object) {
    XP_ASK(object);
    xp_object_load(object);
    xp_dso_kind kind = object->dso.identity.kind;
    if (kind == XP_DSO_ANONYMOUS || kind == XP_DSO_JITDUMP)
        xp_object_read_jit_file_to_end(object);
    else if (object->is_stripped)
        xp_object_load_bounds(object);
}

static void *load_in_background(void *object) {
    if (((xp_object *)object)->dso.identity.kind == XP_DSO_FILE)
        xp_object_load_while_in_reach(object);
    else
        xp_object_load(object);
    return NULL;
}

void xp_dso_prefetch(xp_dso *dso) {
    xp_object *object = xp_reader_of(dso);
    if (!((xp_object *)dso)->stored && !object->loaded &&
        !atomic_exchange(&object->prefetched, true))
        xp_background_start(&object->prefetch, load_in_background, object);
}

void xp_dso_add_symbol(xp_dso *dso, uint64_t start, uint64_t size, const char *name) {
    xp_object *object = (xp_object *)dso;
    XP_HOLD(&object->lock);
    if (!object->ranges)
        object->ranges = xp_alloc(1, sizeof *object->ranges);
    xp_ranges_add(object->ranges, start, size, name);
}

static const xp_symbol *find_range(const xp_ranges *ranges, uint64_t offset) {
    const xp_range *range = ranges ? xp_ranges_find(ranges, offset, UINT64_MAX) : NULL;
    return range ? &range->symbol : NULL;
}

const xp_symbol *xp_dso_find_symbol(xp_dso *dso, uint64_t offset) {
    const xp_stored *stored = ((xp_object *)dso)->stored;
    const xp_symbol *symbol = stored ? find_range(&stored->symbols, offset) : NULL;
    if (symbol)
        return symbol;
    xp_object *object = xp_reader_of(dso);
    xp_object_load(object);
    symbol = xp_table_find(&object->stubs, offset);
    if (!symbol)
        symbol = xp_table_find(&object->table, offset);
    if (symbol)
        return symbol;
    XP_HOLD(&object->lock);
    if (dso->identity.kind == XP_DSO_ANONYMOUS)
        xp_object_read_jit_file(object);
    return find_range(object->ranges, offset);
}

const char *xp_object_demangle(xp_object *object, const char *raw_name) {
    XP_AUTOFREE char *plain =
        object->owner->options.keep_mangled ? NULL : xp_demangle(raw_name, false);
    return plain ? xp_intern_string(&object->strings, plain) : raw_name;
}

const char *xp_dso_symbol_name(xp_dso *dso, const xp_symbol *symbol) {
    if (symbol->raw_name[0] != '_')
        return symbol->raw_name;
    xp_object *object = (xp_object *)dso;
    XP_HOLD(&object->lock);
    xp_map_entry *known = xp_map_ensure(&object->names, (uintptr_t)symbol);
    if (!known->pointer)
        known->pointer = (void *)xp_object_demangle(object, symbol->raw_name);
    return known->pointer;
}

bool xp_symbol_may_be_named(xp_dso *dso, const xp_symbol *symbol, const char *text) {
    if (!strcmp(symbol->raw_name, text))
        return true;
    const char *name = xp_dso_symbol_name(dso, symbol);
    while (*name && *name == *text)
        name++, text++;
    return *name ? !*text && *name == '(' : !*text || text[*text == ' '] == '(';
}

uint64_t xp_dso_link_address(xp_dso *dso, uint64_t offset) {
    const xp_stored *stored = ((xp_object *)dso)->stored;
    if (stored && stored->segments.count)
        return xp_segments_address(&stored->segments, offset);
    xp_object *object = xp_reader_of(dso);
    XP_ASK(object);
    if (!object->segments.count)
        xp_object_open(object);
    return xp_segments_address(&object->segments, offset);
}

const char *xp_dso_problem(xp_dso *dso) {
    const xp_stored *stored = ((xp_object *)dso)->stored;
    if (stored)
        return stored->problem;
    xp_object *object = xp_reader_of(dso);
    xp_object_load(object);
    XP_HOLD(&object->lock);
    return object->problem;
}
