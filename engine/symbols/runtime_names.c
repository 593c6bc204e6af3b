#include "symbols/runtime_names.h"

#include "symbols/object.h"

// An offset is a function's number, and below that a line.
enum { LINE_BITS = 24 };

uint64_t xp_dso_add_runtime_frame(xp_dso *dso, const char *function, const char *file,
                                  uint32_t line) {
    xp_object *object = (xp_object *)dso;
    XP_HOLD(&object->lock);
    XP_AUTOFREE char *both = xp_format("%s%c%s", function, '\0', file);
    size_t known = object->runtime_functions.count;
    uint64_t number =
        xp_intern(&object->runtime_functions, both, strlen(function) + 1 + strlen(file));
    if (number == known)
        xp_dso_add_symbol(dso, number << LINE_BITS, 1 << LINE_BITS, function);
    return number << LINE_BITS | (line >> LINE_BITS ? 0 : line);
}

xp_source_frame xp_runtime_source(xp_dso *dso, uint64_t offset) {
    xp_object *object = (xp_object *)dso;
    XP_HOLD(&object->lock);
    if (offset >> LINE_BITS >= object->runtime_functions.count)
        return (xp_source_frame){0};
    const char *function = object->runtime_functions.items[offset >> LINE_BITS].bytes;
    const char *file = function + strlen(function) + 1;
    return (xp_source_frame){xp_intern_string(&object->strings, function),
                             *file ? xp_intern_string(&object->strings, file) : NULL,
                             offset % (1 << LINE_BITS)};
}
