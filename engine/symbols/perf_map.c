// /tmp/perf-PID.map: a line of "START SIZE NAME", in hexadecimal, for each piece of generated code.
#include <string.h>
#include <unistd.h>

#include "symbols/jit_file.h"
#include "xperf/file.h"

static void add_line(xp_object *object, char *line) {
    char *size_text, *name;
    uint64_t start = strtoull(line, &size_text, 16), size = strtoull(size_text, &name, 16);
    if (size_text == line || name == size_text || (*name != ' ' && *name != '\t'))
        return;
    name += strspn(name, " \t");
    *strchrnul(name, '\r') = '\0';
    if (*name)
        xp_dso_add_symbol(&object->dso, start, size, name);
}

static bool open_map(xp_object *object) {
    const xp_dso_identity *identity = &object->dso.identity;
    XP_AUTOFREE char *inside = xp_format("/tmp/perf-%d.map", xp_inner_pid(identity->pid));
    object->map_fd = xp_open_jit_file(object, identity->path, inside);
    if (object->map_fd < 0)
        xp_object_complain(object,
                           "there is no %s; have the JIT write one (node --perf-basic-prof, java "
                           "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, python -X perf)",
                           identity->path);
    return object->map_fd >= 0;
}

void xp_object_read_perf_map(xp_object *object) {
    if (object->map_fd < 0 && !open_map(object))
        return;
    bool growing = object->owner->options.live;
    XP_AUTOFREE char *text = NULL;
    size_t size = 0;
    lseek(object->map_fd, object->map_read, SEEK_SET);
    xp_error_free(xp_read_all(object->map_fd, &text, &size));
    for (size_t at = 0; at < size;) {
        char *line = text + at, *end = memchr(line, '\n', size - at);
        if (!end && growing)
            break;
        size_t length = end ? (size_t)(end - line) : size - at;
        line[length] = '\0';
        add_line(object, strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line);
        at += length + 1;
        object->map_read += length + 1;
    }
    if (!growing) {
        close(object->map_fd);
        object->map_fd = -1;
    }
}
