#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory) {
    if (!memory) {
        fputs("xperf: out of memory; raise the memory limit or use a smaller input\n", stderr);
        _exit(1);
    }
    return memory;
}

void *xp_alloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xp_resize(void *memory, size_t count, size_t size) {
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *xp_strdup(const char *text) {
    return checked(strdup(text));
}

char *xp_vformat(const char *format, va_list args) {
    char *text;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xp_format(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = xp_vformat(format, args);
    va_end(args);
    return text;
}
