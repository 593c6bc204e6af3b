#include "xperf/text.h"

#include <locale.h>
#include <wchar.h>

#include "base/output.h"

// The C library decodes and measures characters, under a UTF-8 locale whatever the user's is.
static locale_t enter_utf8(void) {
    static _Thread_local locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return uselocale(utf8);
}

// The length of the first character, or 0 if it is not valid UTF-8.
static size_t decode(const char *text, size_t size, wchar_t *character) {
    *character = (unsigned char)*text;
    if (*character < 0x80)
        return 1;
    locale_t before = enter_utf8();
    size_t length = mbrtowc(character, text, size, &(mbstate_t){0});
    uselocale(before);
    return length <= size && *character <= 0x10ffff ? length : 0;
}

static bool is_control(wchar_t character) {
    return character < ' ' || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

bool xp_text_is_plain(const char *text, size_t size) {
    // A word at a time: only a byte outside the range gets a top bit from one of these.
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t word, tops = 0;
    size_t i = 0;
    for (; size - i >= sizeof word; i += sizeof word) {
        memcpy(&word, text + i, sizeof word);
        tops |= word | (word + ones) | (word - ' ' * ones);
    }
    bool plain = !(tops & 0x80 * ones);
    for (; i < size; i++)
        plain &= (unsigned char)(text[i] - ' ') < 0x7f - ' ';
    return plain;
}

void xp_text_put_inert(xp_output *output, const char *text, size_t size) {
    if (xp_text_is_plain(text, size)) {
        xp_output_write(output, text, size);
        return;
    }
    for (size_t at = 0; at < size;) {
        wchar_t character;
        size_t length = decode(text + at, size - at, &character);
        if (length && !is_control(character)) {
            xp_put(output, text + at, length);
            at += length;
        } else {
            xp_put_format(output, "\\x%02x", (unsigned char)text[at++]);
        }
    }
}

void xp_text_put_json(xp_output *output, const char *text, size_t size) {
    xp_put_char(output, '"');
    for (size_t at = 0, length; at < size; at += length ? length : 1) {
        wchar_t character;
        length = decode(text + at, size - at, &character);
        if (!length)
            xp_put_format(output, "\\\\x%02x", (unsigned char)text[at]);
        else if (is_control(character) || character == '<')
            xp_put_format(output, "\\u%04x", (unsigned)character);
        else if (character == '"' || character == '\\')
            xp_put(output, (char[]){'\\', (char)character}, 2);
        else if (length == 1)
            xp_put_char(output, (char)character);
        else
            xp_put(output, text + at, length);
    }
    xp_put_char(output, '"');
}

size_t xp_text_fit(const char *text, size_t size, size_t *columns) {
    locale_t before = enter_utf8();
    size_t at = 0, used = 0;
    while (at < size) {
        wchar_t character;
        size_t length = decode(text + at, size - at, &character);
        int width = length ? wcwidth(character) : 1;
        width = width < 0 ? 1 : width;
        if (used + width > *columns)
            break;
        used += width;
        at += length ? length : 1;
    }
    uselocale(before);
    *columns = used;
    return at;
}
