// Source positions and code bytes.
#include <unistd.h>

#include "symbols/dwarf.h"
#include "symbols/go_program.h"
#include "symbols/jit_file.h"
#include "symbols/runtime_names.h"

void xp_dso_expect_sources(xp_dso *dso, const uint64_t *offsets, size_t count) {
    xp_object *object = xp_reader_of(dso);
    XP_ASK(object);
    xp_dwarf *dwarf = count && !((xp_object *)dso)->stored ? xp_object_dwarf(object) : NULL;
    if (!dwarf)
        return;
    XP_AUTOFREE uint64_t *addresses = xp_alloc(count, sizeof *addresses);
    for (size_t i = 0; i < count; i++)
        addresses[i] = xp_segments_address(&object->segments, offsets[i]);
    xp_dwarf_read_lines(dwarf, addresses, count);
}

size_t xp_dso_find_source(xp_dso *dso, uint64_t offset, xp_source_frame *frames, size_t capacity) {
    if (dso->identity.kind == XP_DSO_RUNTIME) {
        frames[0] = xp_runtime_source(dso, offset);
        return frames[0].file != NULL;
    }
    xp_object *object = xp_reader_of(dso);
    XP_ASK(object);
    size_t count = xp_stored_source((xp_object *)dso, offset, frames, capacity);
    if (count)
        return count;
    xp_dwarf *dwarf = xp_object_dwarf(object);
    count =
        dwarf ? xp_dwarf_find_source(dwarf, xp_dso_link_address(dso, offset), frames, capacity) : 0;
    if (!count)
        return xp_object_find_go_source(object, offset, frames, capacity);
    if (!frames[0].function) { // assembly has lines, but no functions
        const xp_symbol *symbol = xp_dso_find_symbol(&object->dso, offset);
        frames[0].function = xp_intern_string(
            &object->strings, symbol ? xp_dso_symbol_name(&object->dso, symbol) : "[unknown]");
    }
    return count;
}

xp_source_frame xp_dso_find_line(xp_dso *dso, uint64_t offset) {
    if (dso->identity.kind == XP_DSO_RUNTIME)
        return xp_runtime_source(dso, offset);
    xp_object *object = xp_reader_of(dso);
    XP_ASK(object);
    xp_source_frame frame = {0};
    if (xp_stored_source((xp_object *)dso, offset, &frame, 1))
        return frame;
    xp_dwarf *dwarf = xp_object_dwarf(object);
    if (dwarf)
        frame = xp_dwarf_find_line(dwarf, xp_dso_link_address(dso, offset));
    if (!frame.file)
        xp_object_find_go_source(object, offset, &frame, 1);
    return frame;
}

static const uint8_t *generated_code(xp_object *object, uint64_t offset, uint64_t size) {
    int fd = xp_open_jit_file(object);
    if (fd < 0)
        return NULL;
    struct stat status;
    bool fits = fstat(fd, &status) == 0 && size <= (uint64_t)status.st_size;
    uint8_t *code = fits ? xp_arena_alloc(&object->strings.arena, size) : NULL;
    bool whole = code && pread(fd, code, size, offset) == (ssize_t)size;
    close(fd);
    return whole ? code : NULL;
}

const uint8_t *xp_dso_code(xp_dso *dso, uint64_t offset, uint64_t size) {
    xp_object *object = xp_reader_of(dso);
    XP_ASK(object);
    if (dso->identity.kind == XP_DSO_JITDUMP)
        return generated_code(object, offset, size);
    xp_object_open(object);
    if (!object->binary)
        return NULL;
    if (dso->identity.kind == XP_DSO_KERNEL) {
        xp_segments layout = {0};
        xp_segments_read(&layout, object->binary);
        offset = xp_segments_offset(&layout, xp_dso_link_address(dso, offset));
        free(layout.items);
    }
    size_t total;
    const char *bytes = elf_rawfile(object->binary->handle, &total);
    bool inside = bytes && offset <= total && size <= total - offset;
    return inside && object->binary->header.e_type != ET_REL ? (const uint8_t *)bytes + offset
                                                             : NULL;
}
