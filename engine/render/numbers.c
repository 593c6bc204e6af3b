// Writes numbers for people and for programs.
#include "render/numbers.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/output.h"
#include "xperf/cell_text.h"

// The largest double has 309 digits.
enum { MOST_DECIMALS = 99, LONGEST_FIXED = 320 + MOST_DECIMALS };

void xp_put_grouped(xp_output *output, const char *digits) {
    if (*digits == '-')
        xp_put_char(output, *digits++);
    size_t whole = strspn(digits, "0123456789");
    for (size_t i = 0; i < whole; i++) {
        if (i > 0 && (whole - i) % 3 == 0)
            xp_put_char(output, ',');
        xp_put_char(output, digits[i]);
    }
    xp_put_string(output, digits + whole);
}

// Writes `units` / 10^`decimals` at the end of `room`, and returns where it starts.
static char *decimal_text(char room[LONGEST_FIXED], uint64_t units, int decimals, bool negative) {
    char *at = room + LONGEST_FIXED;
    *--at = '\0';
    for (int place = 0; units || place <= decimals; place++, units /= 10) {
        if (place == decimals && decimals > 0)
            *--at = '.';
        *--at = (char)('0' + units % 10);
    }
    if (negative)
        *--at = '-';
    return at;
}

// As "%.*f", except that a tie is rounded away from zero, as people expect. It is also several
// times as fast.
static const char *fixed(char room[LONGEST_FIXED], double number, int decimals) {
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    if (decimals >= (int)XP_LENGTH(powers) || !(fabs(number) * powers[decimals] < 0x1p52)) {
        snprintf(room, LONGEST_FIXED, "%.*f", decimals, number);
        return room;
    }
    double scaled = fabs(number) * powers[decimals];
    uint64_t units = (uint64_t)scaled;
    double rest = scaled - (double)units;
    // The product may have been rounded up to the tie.
    if (rest > 0.5 || (rest == 0.5 && fma(fabs(number), powers[decimals], -scaled) >= 0))
        units++;
    return decimal_text(room, units, decimals, signbit(number));
}

static void put_fixed(xp_output *output, double number, int decimals) {
    char room[LONGEST_FIXED];
    xp_put_string(output, fixed(room, number, decimals));
}

static void put_fixed_grouped(xp_output *output, double number, int decimals) {
    char room[LONGEST_FIXED];
    xp_put_grouped(output, fixed(room, number, decimals));
}

static void put_three_digits(xp_output *output, double number) {
    // Only a number with few bits can be a tie, and the next double then rounds away from zero.
    if (number != 0 && fmod(number, 0x1p-20) == 0)
        number = nextafter(number, 2 * number);
    xp_put_format(output, "%.3g", number);
}

static __uint128_t power_of_ten(int exponent) {
    __uint128_t power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

// The exact product of a positive fraction and 10^`decimals`, rounded to an integer.
static uint64_t scaled_fraction(double fraction, int decimals) {
    int exponent;
    __uint128_t mantissa = (uint64_t)ldexp(frexp(fraction, &exponent), 53);
    int shift = 53 - exponent;
    return (mantissa * power_of_ten(decimals) + ((__uint128_t)1 << (shift - 1))) >> shift;
}

// Writes what put_exact's printf would, for a fraction that needs no exponent. Shares and ratios
// are such, and a million different ones take 0.1 s in place of 0.7.
static void put_plain_fraction(xp_output *output, double number) {
    double size = fabs(number);
    int whole_digits = size >= 1      ? xp_decimal_length((uint64_t)size)
                       : size >= 0.1  ? 0
                       : size >= 0.01 ? -1
                       : size >= 1e-3 ? -2
                                      : -3;
    int decimals = 15 - whole_digits;
    uint64_t units = scaled_fraction(size, decimals);
    // Both operands are exact, so the quotient is what a reader of these digits would get.
    if ((double)units / (double)(uint64_t)power_of_ten(decimals) != size) {
        decimals += 2;
        units = scaled_fraction(size, decimals);
    }
    for (; decimals > 0 && units % 10 == 0; decimals--)
        units /= 10;
    char room[LONGEST_FIXED];
    xp_put_string(output, decimal_text(room, units, decimals, number < 0));
}

// 15 digits if they give the number back, else 17.
static void put_exact(xp_output *output, double number) {
    if (fabs(number) < 0x1p63 && number == (double)(int64_t)number) {
        xp_put_repeated(output, '-', number < 0);
        xp_put_number(output, (uint64_t)fabs(number), 10, 0, ' ');
        return;
    }
    if (fabs(number) >= 1e-4 && fabs(number) < 1e15) {
        put_plain_fraction(output, number);
        return;
    }
    char text[32];
    snprintf(text, sizeof text, "%.15g", number);
    if (strtod(text, NULL) != number)
        snprintf(text, sizeof text, "%.17g", number);
    xp_put_string(output, text);
}

// Divides by `step` for each larger unit that fits once rounded, and returns the unit.
static const char *reduce(double *number, double step, const char *const *units) {
    for (; fabs(*number) > step - 0.5 && units[1]; units++)
        *number /= step;
    return *units;
}

static void put_quantity(xp_output *output, double number, double step, const char *const *units) {
    const char *unit = reduce(&number, step, units);
    if (fabs(number) < 999.5)
        put_three_digits(output, number);
    else
        put_fixed(output, number, 0);
    xp_put_string(output, unit);
}

static void put_short(xp_output *output, double number) {
    const char *unit = reduce(&number, 1000, (const char *[]){"", "K", "M", "G", "T", NULL});
    put_fixed(output, number, *unit ? 1 : 0);
    xp_put_string(output, unit);
}

static void put_general(xp_output *output, double number, int digits) {
    if (digits >= 0)
        put_fixed_grouped(output, number, digits);
    else if (number != 0 && fabs(number) < 0.1)
        put_three_digits(output, number);
    else
        put_fixed_grouped(output, number, number == floor(number) ? 0 : 2);
}

void xp_put_styled(xp_output *output, double number, xp_number_style style, int digits) {
    digits = digits > MOST_DECIMALS ? MOST_DECIMALS : digits;
    switch (style) {
    case XP_STYLE_EXACT:
        put_exact(output, number);
        break;
    case XP_STYLE_FIXED:
        xp_put_format(output, "%.*f", digits < 0 ? 0 : digits, number);
        break;
    case XP_STYLE_COUNT:
        put_fixed_grouped(output, number, 0);
        break;
    case XP_STYLE_NUMBER:
        put_general(output, number, digits);
        break;
    case XP_STYLE_PERCENT:
        put_fixed(output, number, digits < 0 ? 2 : digits);
        xp_put_char(output, '%');
        break;
    case XP_STYLE_DURATION:
        put_quantity(output, number, 1000, (const char *[]){" ns", " us", " ms", " s", NULL});
        break;
    case XP_STYLE_SIZE:
        put_quantity(output, number, 1024,
                     (const char *[]){" B", " KiB", " MiB", " GiB", " TiB", NULL});
        break;
    case XP_STYLE_SHORT:
        put_short(output, number);
        break;
    }
}
