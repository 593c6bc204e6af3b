// Tells apart symbols that share a name: by parameters, by source file, or failing that by address.
#include <inttypes.h>
#include <string.h>

#include "symbols/demangle.h"
#include "symbols/dwarf.h"

static uint64_t hash_name(const xp_symbol *symbol) {
    return xp_hash_bytes(symbol->raw_name, strlen(symbol->raw_name));
}

static const char *file_of(const xp_object *object, const xp_table_entry *entry) {
    return entry->source_file ? object->source_files + entry->source_file : "";
}

typedef struct namesakes {
    bool any, in_same_file;
} namesakes;

static namesakes find_namesakes(xp_object *object, const xp_table_entry *entry) {
    const xp_symbol_table *table = &object->table;
    if (!object->namesakes.count)
        for (size_t i = 0; i < table->count; i++)
            if (table->items[i].source_file)
                xp_index_insert(&object->namesakes, hash_name(&table->items[i].symbol), i);
    namesakes found = {0};
    uint32_t id;
    for (xp_probe probe = xp_index_probe(&object->namesakes, hash_name(&entry->symbol));
         xp_probe_next(&probe, &id);) {
        const xp_table_entry *other = &table->items[id];
        if (other == entry || strcmp(other->symbol.raw_name, entry->symbol.raw_name) != 0)
            continue;
        found.any = true;
        found.in_same_file |= strcmp(file_of(object, other), file_of(object, entry)) == 0;
    }
    return found;
}

static char *parameters_of(xp_object *object, const xp_symbol *symbol) {
    XP_AUTOFREE char *full = xp_demangle(symbol->raw_name, true);
    const char *name = xp_dso_symbol_name(&object->dso, symbol);
    const char *rest = full ? strstr(full, name) : NULL;
    rest = rest ? rest + strlen(name) : "";
    if (*rest != '(')
        return NULL;
    // The caller supplies the brackets.
    size_t length = strlen(rest);
    bool bare = length > 2 && rest[length - 1] == ')';
    return bare ? xp_format("%.*s", (int)length - 2, rest + 1) : xp_strdup(rest);
}

static const char *last_two_parts(const char *path) {
    const char *last = strrchr(path, '/'), *before = last ? memrchr(path, '/', last - path) : NULL;
    return before ? before + 1 : path;
}

static char *describe(xp_object *own, const xp_symbol *symbol) {
    if (own->dso.identity.kind == XP_DSO_RUNTIME) {
        const char *file = xp_dso_find_line(&own->dso, symbol->start).file;
        return file ? xp_strdup(last_two_parts(file)) : NULL;
    }
    const xp_map_entry *stored =
        own->stored ? xp_map_find(&own->stored->origins, (uintptr_t)symbol) : NULL;
    if (stored)
        return xp_strdup(stored->pointer);
    xp_object *object = own->reader;
    XP_ASK(object);
    if (!xp_table_holds(&object->table, symbol))
        return NULL;
    const xp_table_entry *entry = (const xp_table_entry *)symbol;
    namesakes others = find_namesakes(object, entry);
    char *parameters = others.any ? NULL : parameters_of(object, symbol);
    if (parameters)
        return parameters;
    if (!others.in_same_file)
        return *file_of(object, entry) ? xp_strdup(file_of(object, entry)) : NULL;
    // The symbol table names files without their folders.
    xp_dwarf *dwarf = xp_object_dwarf(object);
    const char *path =
        dwarf ? xp_dwarf_unit_name(dwarf, xp_dso_link_address(&object->dso, symbol->start)) : NULL;
    return path ? xp_strdup(last_two_parts(path)) : NULL;
}

// False if a symbol of the same name already has this origin.
static bool claim(xp_object *object, const xp_symbol *symbol, const char *origin) {
    XP_AUTOFREE char *label = xp_format("%s\n%s", xp_dso_symbol_name(&object->dso, symbol), origin);
    size_t before = object->labels.count;
    return xp_intern(&object->labels, label, strlen(label)) == before;
}

const char *xp_dso_symbol_origin(xp_dso *dso, const xp_symbol *symbol) {
    xp_object *object = (xp_object *)dso;
    XP_HOLD(&object->lock);
    xp_map_entry *known = xp_map_ensure(&object->origins, (uintptr_t)symbol);
    if (known->pointer)
        return known->pointer;
    XP_AUTOFREE char *described = describe(object, symbol);
    XP_AUTOFREE char *address = xp_format("%#" PRIx64, xp_dso_link_address(dso, symbol->start));
    const char *origin = described && claim(object, symbol, described) ? described : address;
    return known->pointer = (void *)xp_intern_string(&object->strings, origin);
}
