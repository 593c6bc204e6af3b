#include <string.h>

#include "symbols/elf_symbols.h"
#include "symbols/object.h"
#include "xperf/binary.h"

// How well a symbol answers to a name: exactly or as the default version, as an older version, or
// not at all.
static int closeness(xp_object *object, const xp_symbol *symbol, const char *wanted) {
    size_t length = strlen(wanted);
    const char *name = symbol->raw_name;
    if (strncmp(name, wanted, length) != 0)
        name = xp_object_demangle(object, name);
    if (strncmp(name, wanted, length) != 0)
        return 0;
    if (name[length] == '@')
        return name[length + 1] == '@' ? 3 : 1;
    return name[length] ? 0 : 2;
}

static xp_error *search(xp_object *object, const char *function, uint64_t *offset) {
    const char *path = object->dso.identity.path;
    xp_object_open(object);
    if (!object->binary)
        return xp_error_new("%s: %s", path, object->problem);
    // The table stays unfinished, so that every alias is there to be found.
    xp_symbol_table *table = &object->table;
    if (!xp_elf_add_symbols(table, object->binary, SHT_SYMTAB, &object->segments) &&
        !xp_elf_add_symbols(table, xp_object_debug_file(object), SHT_SYMTAB, &object->segments))
        xp_elf_add_symbols(table, object->binary, SHT_DYNSYM, &object->segments);
    int best = 0;
    for (size_t i = 0; i < table->count; i++) {
        int score = closeness(object, &table->items[i].symbol, function);
        if (score > best) {
            best = score;
            *offset = table->items[i].symbol.start;
        }
    }
    return best ? NULL
                : xp_error_new("%s has no function named %s; it may be stripped or inlined", path,
                               function);
}

xp_error *xp_function_offset(const char *path, const char *function, uint64_t *offset) {
    xp_symbols *symbols = xp_symbols_new(&(xp_symbol_options){0});
    xp_dso_identity identity = {.kind = XP_DSO_FILE, .path = path, .name = path};
    xp_error *error = search((xp_object *)xp_symbols_dso(symbols, &identity), function, offset);
    xp_symbols_free(symbols);
    return error;
}
