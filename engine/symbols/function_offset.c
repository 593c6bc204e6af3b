#include <inttypes.h>
#include <string.h>

#include "symbols/demangle.h"
#include "symbols/object.h"
#include "xperf/binary.h"

enum { MOST_LISTED = 8 };

// How well a symbol answers to a name: exactly or as the default version, as an older version, or
// not at all. The pieces that a compiler splits off a function are not its entry.
static int closeness(xp_object *object, const xp_table_entry *entry, const char *wanted) {
    size_t length = strlen(wanted);
    const char *name = entry->symbol.raw_name;
    if (strncmp(name, wanted, length) != 0 && !strstr(name, ".cold") && !strstr(name, ".part."))
        name = xp_object_demangle(object, name);
    if (strncmp(name, wanted, length) != 0 || (name[length] && name[length] != '@'))
        return 0;
    return entry->outdated || (name[length] == '@' && name[length + 1] != '@') ? 1 : 2;
}

// Fills `matches` with the table's entries that answer best, by offset.
static void find_matches(xp_object *object, const char *function, xp_map *matches) {
    for (size_t i = 0, best = 1; i < object->table.count; i++) {
        xp_table_entry *entry = &object->table.items[i];
        size_t score = closeness(object, entry, function);
        if (score > best) {
            best = score;
            xp_map_deinit(matches);
        }
        if (score == best)
            xp_map_ensure(matches, entry->symbol.start)->pointer = entry;
    }
}

static xp_error *refuse_namesakes(const xp_object *object, const char *function,
                                  const xp_map *matches) {
    XP_AUTOFREE char *list = xp_strdup("");
    for (size_t i = 0; i < matches->count && i < MOST_LISTED; i++) {
        const xp_table_entry *entry = matches->items[i].pointer;
        XP_AUTOFREE char *signature = xp_demangle(entry->symbol.raw_name, true), *earlier = list;
        const char *file = entry->source_file ? object->source_files + entry->source_file : NULL;
        list = xp_format("%s\n  0x%" PRIx64 "  %s%s%s", earlier, entry->symbol.start,
                         signature ? signature : entry->symbol.raw_name, file ? " in " : "",
                         file ? file : "");
    }
    return xp_error_new("%s has %zu functions named %s; give the offset of one in place of the "
                        "name, with an event for each that you want:%s",
                        object->dso.identity.path, matches->count, function, list);
}

static xp_error *search(xp_object *object, const char *function, uint64_t *offset) {
    const char *path = object->dso.identity.path;
    xp_object_open(object);
    if (!object->binary)
        return xp_error_new("%s: %s", path, object->problem);
    // The table stays unfinished, so that every alias is there to be found.
    xp_object_add_elf_symbols(object);
    XP_CLEANUP(xp_map_deinit) xp_map matches = {0};
    find_matches(object, function, &matches);
    if (!matches.count)
        return xp_error_new("%s has no function named %s; it may be stripped or inlined", path,
                            function);
    if (matches.count > 1)
        return refuse_namesakes(object, function, &matches);
    const xp_table_entry *entry = matches.items->pointer;
    if (entry->indirect)
        return xp_error_new("%s in %s only chooses an implementation when a program starts; probe "
                            "the one that runs here, which 'xperf report' names",
                            function, path);
    *offset = entry->symbol.start;
    return NULL;
}

xp_error *xp_function_offset(const char *path, const char *function, uint64_t *offset) {
    xp_symbols *symbols = xp_symbols_new(&(xp_symbol_options){0});
    xp_dso_identity identity = {.kind = XP_DSO_FILE, .path = path, .name = path};
    xp_error *error = search((xp_object *)xp_symbols_dso(symbols, &identity), function, offset);
    xp_symbols_free(symbols);
    return error;
}
