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

void xp_read_perf_map(xp_object *object, int fd, bool may_grow) {
    XP_AUTOFREE char *text = NULL;
    size_t size = 0;
    // A JVM writes its map afresh each time, so the last reading starts over.
    if (!may_grow || (uint64_t)lseek(fd, 0, SEEK_END) < object->jit_read)
        object->jit_read = 0;
    lseek(fd, object->jit_read, SEEK_SET);
    xp_error_free(xp_read_all(fd, &text, &size));
    for (size_t at = 0; at < size;) {
        char *line = text + at, *end = memchr(line, '\n', size - at);
        if (!end && may_grow)
            break;
        size_t length = end ? (size_t)(end - line) : size - at;
        line[length] = '\0';
        add_line(object, strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line);
        at += length + 1;
        object->jit_read += length + 1;
    }
}
