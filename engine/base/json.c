#include "xperf/json.h"

#include <ctype.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "xperf/file.h"

enum { DEEPEST = 100, LARGEST = 16 << 20 };

typedef struct {
    xp_json_outline *outline;
    const char *at, *end;
    const char **keys;
    size_t key_count;
} scanner;

static bool skip_value(scanner *scan, int depth);

// The next character that is not blank, or 0 at the end.
static char peek(scanner *scan) {
    const char *at = scan->at;
    while (at < scan->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    scan->at = at;
    return at < scan->end ? *at : '\0';
}

static bool accept(scanner *scan, char wanted) {
    bool found = peek(scan) == wanted;
    scan->at += found;
    return found;
}

static bool skip_string(scanner *scan) {
    if (!accept(scan, '"'))
        return false;
    for (const char *quote; (quote = memchr(scan->at, '"', scan->end - scan->at));) {
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        scan->at = quote + 1;
        if ((quote - escapes) % 2 == 0)
            return true;
    }
    return false;
}

static bool skip_word(scanner *scan) {
    const char *start = scan->at;
    while (scan->at < scan->end && (isalnum((unsigned char)*scan->at) || *scan->at == '.' ||
                                    *scan->at == '-' || *scan->at == '+'))
        scan->at++;
    return scan->at > start && strchr("0123456789-tfn", *start);
}

static xp_json_span span_from(const scanner *scan, const char *start) {
    size_t size = scan->at - start, plain = *start == '"' && !memchr(start, '\\', size);
    return (xp_json_span){start - scan->outline->text + plain, size - 2 * plain, plain};
}

// `values` has a place for each key, if this object is an entry.
static bool skip_object(scanner *scan, int depth, xp_json_span *values) {
    scan->at++;
    if (accept(scan, '}'))
        return true;
    do {
        peek(scan);
        const char *key = scan->at;
        if (!skip_string(scan))
            return false;
        size_t key_size = scan->at - key - 2;
        if (!accept(scan, ':') || !peek(scan))
            return false;
        const char *value = scan->at;
        if (!skip_value(scan, values ? depth + 2 : depth + 1))
            return false;
        for (size_t i = 0; values && i < scan->key_count; i++)
            if (scan->keys[i][0] == key[1] && strlen(scan->keys[i]) == key_size &&
                !memcmp(scan->keys[i], key + 1, key_size))
                values[i] = span_from(scan, value);
    } while (accept(scan, ','));
    return accept(scan, '}');
}

// Nothing inside an entry is one, so the spans stay where they are meanwhile.
static bool add_entry(scanner *scan, int depth) {
    xp_json_outline *outline = scan->outline;
    size_t first = outline->count;
    for (size_t i = 0; i <= scan->key_count; i++)
        *XP_APPEND(*outline) = (xp_json_span){0};
    const char *start = scan->at;
    bool whole = skip_object(scan, depth, &outline->items[first + 1]);
    outline->items[first] = span_from(scan, start);
    return whole;
}

static bool skip_list(scanner *scan, int depth) {
    scan->at++;
    if (accept(scan, ']'))
        return true;
    do {
        bool entry = depth <= 1 && peek(scan) == '{';
        if (!(entry ? add_entry(scan, depth + 1) : skip_value(scan, depth + 1)))
            return false;
    } while (accept(scan, ','));
    return accept(scan, ']');
}

static bool skip_value(scanner *scan, int depth) {
    char first = peek(scan);
    if (first == '"')
        return skip_string(scan);
    if (first == '{' || first == '[')
        return depth < DEEPEST &&
               (first == '{' ? skip_object(scan, depth, NULL) : skip_list(scan, depth));
    return skip_word(scan);
}

static bool map_file(const char *path, xp_json_outline *outline) {
    int fd = xp_open_regular(path);
    if (fd < 0)
        return false;
    struct stat status;
    void *text = fstat(fd, &status) == 0 && status.st_size <= LARGEST
                     ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0)
                     : MAP_FAILED;
    close(fd);
    if (text == MAP_FAILED)
        return false;
    *outline = (xp_json_outline){.text = text, .size = status.st_size};
    return true;
}

xp_json_outline *xp_json_outline_new(const char *path, const char **keys, size_t key_count) {
    xp_json_outline *outline = xp_alloc(1, sizeof *outline);
    if (map_file(path, outline)) {
        scanner scan = {outline, outline->text, outline->text + outline->size, keys, key_count};
        if (outline->size >= 3 && !memcmp(scan.at, "\xef\xbb\xbf", 3))
            scan.at += 3;
        char first = peek(&scan);
        if ((first == '{' || first == '[') && skip_value(&scan, 0) && !peek(&scan))
            return outline;
    }
    xp_json_outline_free(outline);
    return NULL;
}

void xp_json_outline_free(xp_json_outline *outline) {
    if (outline->text)
        munmap((void *)outline->text, outline->size);
    free(outline->items);
    free(outline);
}
