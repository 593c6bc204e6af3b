// Keeps a name text in each kind of output: never a formula, markup or an escape code.
#include "base/memory.h"
#include "base/output.h"
#include "xperf/cell_text.h"
#include "xperf/text.h"

static bool is_sign_of_formula(char byte) {
    return byte == '=' || byte == '+' || byte == '-' || byte == '@';
}

// Whether a spreadsheet would run a cell that begins here. It may drop blanks and quotes first.
static bool starts_formula(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '"'))
        at++;
    return end - at > 1 && is_sign_of_formula(*at);
}

static bool starts_with(const char *at, const char *end, const char *part, size_t size) {
    return size && *at == *part && size <= (size_t)(end - at) && memcmp(at, part, size) == 0;
}

// A spreadsheet splits lines at commas or at semicolons, by its locale and whatever the file's
// separator is. So a cell may also begin inside a field, where quotes around the field do not
// protect it. An apostrophe goes wherever a formula could begin.
static void put_field(xp_output *output, const char *text, size_t size, bool quotes,
                      const char *separator) {
    const char *end = text + size;
    size_t separator_size = strlen(separator);
    bool is_quoted = quotes && (memchr(text, '"', size) ||
                                (separator_size && memmem(text, size, separator, separator_size)));
    char *first = xp_output_room(output, 3 * size + 3), *to = first;
    if (is_quoted)
        *to++ = '"';
    if (starts_formula(text, end))
        *to++ = '\'';
    for (const char *at = text; at < end; at++) {
        if (!quotes && starts_with(at, end, separator, separator_size)) {
            *to++ = '.';
            at += separator_size - 1;
            continue;
        }
        *to++ = *at;
        if (*at == '"' && is_quoted)
            *to++ = '"';
        bool may_split = (*at == ';' || *at == ',') && !(*at == ',' && strcmp(separator, ",") == 0);
        if (may_split && starts_formula(at + 1, end))
            *to++ = '\'';
    }
    if (is_quoted)
        *to++ = '"';
    output->size += to - first;
}

static bool is_letter_or_digit(char byte) {
    return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

// An underscore between letters marks nothing, and names are full of those. Returns how many
// underscores there were.
static size_t put_underscores(xp_output *output, const char *text, size_t size, size_t start) {
    size_t end = start;
    while (end < size && text[end] == '_')
        end++;
    bool is_inside = start > 0 && is_letter_or_digit(text[start - 1]) && end < size &&
                     is_letter_or_digit(text[end]);
    for (size_t i = start; i < end; i++)
        xp_put_string(output, is_inside ? "_" : "\\_");
    return end - start;
}

static void put_markdown(xp_output *output, const char *text, size_t size) {
    static const char *const escapes[256] = {
        ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['\\'] = "\\\\",
        ['`'] = "\\`",  ['*'] = "\\*",  ['~'] = "\\~",   ['|'] = "\\|",
        ['['] = "\\[",  [']'] = "\\]",  ['$'] = "\\$",
    };
    for (size_t at = 0; at < size; at++) {
        if (text[at] == '_')
            at += put_underscores(output, text, size, at) - 1;
        else if (escapes[(unsigned char)text[at]])
            xp_put_string(output, escapes[(unsigned char)text[at]]);
        else
            xp_put_char(output, text[at]);
    }
}

static void put_inert_escaped(xp_output *output, const char *text, size_t size, xp_escape escape,
                              const char *separator) {
    if (escape == XP_ESCAPE_MARKDOWN)
        put_markdown(output, text, size);
    else
        put_field(output, text, size, escape == XP_ESCAPE_CSV, separator);
}

// Most names are such, and CSV leaves them as they are.
static bool is_identifier(const char *text, size_t size) {
    bool is_word = true;
    for (size_t i = 0; i < size; i++)
        is_word &= is_letter_or_digit(text[i]) || text[i] == '_';
    return is_word;
}

void xp_put_escaped(xp_output *output, const char *text, size_t size, xp_escape escape,
                    const char *separator) {
    if (escape == XP_ESCAPE_CSV && !is_identifier(separator, 1) && is_identifier(text, size)) {
        xp_output_write(output, text, size);
    } else if (escape == XP_ESCAPE_JSON) {
        xp_text_put_json(output, text, size);
    } else if (escape == XP_ESCAPE_INERT) {
        xp_text_put_inert(output, text, size);
    } else if (xp_text_is_plain(text, size)) {
        put_inert_escaped(output, text, size, escape, separator);
    } else {
        XP_CLEANUP(xp_output_deinit) xp_output inert = {.fd = -1};
        xp_text_put_inert(&inert, text, size);
        put_inert_escaped(output, inert.bytes, inert.size, escape, separator);
    }
}
