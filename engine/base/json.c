#include "xperf/json.h"

#include <ctype.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapped.h"
#include "base/memory.h"
#include "base/output.h"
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
    while (at < scan->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) {
        at++;
        while (scan->end - at >= 4 && !memcmp(at, "    ", 4)) // indentation is a third of a file
            at += 4;
    }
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

static bool is_wanted(const scanner *scan, const char *key, size_t size) {
    for (size_t i = 0; i < scan->key_count; i++)
        if (scan->keys[i][0] == *key && strlen(scan->keys[i]) == size &&
            !memcmp(scan->keys[i], key, size))
            return true;
    return false;
}

static bool skip_object(scanner *scan, int depth, bool is_entry) {
    scan->at++;
    if (accept(scan, '}'))
        return true;
    do {
        peek(scan);
        const char *key = scan->at;
        if (!skip_string(scan))
            return false;
        bool wanted = is_entry && is_wanted(scan, key + 1, scan->at - key - 2);
        if (!accept(scan, ':') || !skip_value(scan, depth + 1))
            return false;
        if (wanted) {
            xp_put(&scan->outline->summary, key, scan->at - key);
            xp_put_char(&scan->outline->summary, ',');
        }
    } while (accept(scan, ','));
    return accept(scan, '}');
}

static bool add_entry(scanner *scan, int depth) {
    xp_output *summary = &scan->outline->summary;
    xp_put_string(summary, summary->size > 1 ? ",{" : "{");
    const char *start = scan->at;
    bool whole = skip_object(scan, depth, true);
    xp_put_string(summary, "\"@start\":");
    xp_put_number(summary, start - scan->outline->text, 10, 0, ' ');
    xp_put_string(summary, ",\"@size\":");
    xp_put_number(summary, scan->at - start, 10, 0, ' ');
    xp_put_char(summary, '}');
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
               (first == '{' ? skip_object(scan, depth, false) : skip_list(scan, depth));
    return skip_word(scan);
}

static bool map_file(const char *path, xp_json_outline *outline) {
    int fd = xp_open_regular(path);
    if (fd < 0)
        return false;
    struct stat status;
    void *text = fstat(fd, &status) == 0 && status.st_size <= LARGEST
                     ? xp_map_input(fd, 0, status.st_size, MAP_POPULATE)
                     : NULL;
    close(fd);
    if (!text)
        return false;
    outline->text = text;
    outline->size = status.st_size;
    return true;
}

xp_json_outline *xp_json_outline_new(const char *path, const char **keys, size_t key_count) {
    xp_json_outline *outline = xp_alloc(1, sizeof *outline);
    xp_output_init(&outline->summary, -1);
    xp_put_char(&outline->summary, '[');
    if (map_file(path, outline)) {
        scanner scan = {outline, outline->text, outline->text + outline->size, keys, key_count};
        if (outline->size >= 3 && !memcmp(scan.at, "\xef\xbb\xbf", 3))
            scan.at += 3;
        char first = peek(&scan);
        if ((first == '{' || first == '[') && skip_value(&scan, 0) && !peek(&scan)) {
            xp_put_char(&outline->summary, ']');
            return outline;
        }
    }
    xp_json_outline_free(outline);
    return NULL;
}

void xp_json_outline_free(xp_json_outline *outline) {
    if (outline->text)
        xp_unmap_input(outline->text, outline->size);
    xp_output_deinit(&outline->summary);
    free(outline);
}
