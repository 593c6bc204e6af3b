// Values are compared a 64-bit digit at a time, so a sort reads each of them once for each digit
// and not once for each comparison.
#include "xperf/ranking.h"

#include <endian.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"

enum { DIGIT_BYTES = 7 };

xp_ranking *xp_ranking_new(uint32_t count) {
    xp_ranking *ranking = xp_alloc(1, sizeof *ranking);
    *ranking = (xp_ranking){count, xp_alloc(count, sizeof(xp_ranked)),
                            xp_alloc(count, sizeof(xp_rank_value)), xp_alloc(count, sizeof(bool))};
    for (uint32_t row = 0; row < count; row++) {
        ranking->order[row] = (xp_ranked){.row = row, .ties_previous = row > 0};
        ranking->is_tied[row] = true;
    }
    return ranking;
}

void xp_ranking_free(xp_ranking *ranking) {
    free(ranking->order);
    free(ranking->values);
    free(ranking->is_tied);
    free(ranking);
}

static uint64_t ordered_bits(double number) {
    uint64_t bits;
    number += 0.0; // -0 becomes 0
    memcpy(&bits, &number, sizeof bits);
    return bits >> 63 ? ~bits : bits | 1ULL << 63;
}

// The lowest byte counts the bytes that are there, so that a text sorts before its extensions.
static uint64_t text_digit(const xp_rank_value *value, size_t offset) {
    uint64_t bytes = 0;
    size_t left = value->size - offset, taken = left < DIGIT_BYTES ? left : DIGIT_BYTES;
    memcpy(&bytes, value->text + offset, taken);
    return be64toh(bytes) | taken;
}

// The first digit is the kind, so the values that share one also have the same number of digits.
static uint64_t digit_of(const xp_rank_value *value, size_t depth, bool descending) {
    if (value->kind == XP_RANK_LAST)
        return UINT64_MAX;
    uint64_t digit = !depth                           ? value->kind + 1ULL
                     : value->kind == XP_RANK_BY_TEXT ? text_digit(value, (depth - 1) * DIGIT_BYTES)
                     : depth == 1                     ? ordered_bits(value->number)
                                                      : ordered_bits(value->excess);
    return descending ? ~digit : digit;
}

static bool are_same(const xp_ranking *ranking, const xp_ranked *run, size_t count) {
    const xp_rank_value *first = &ranking->values[run->row];
    for (size_t i = 1; i < count; i++) {
        const xp_rank_value *value = &ranking->values[run[i].row];
        if (value->kind != first->kind || value->size != first->size || value->text != first->text)
            return false;
    }
    return true;
}

static bool has_digit(const xp_rank_value *value, size_t depth) {
    if (value->kind == XP_RANK_BY_TEXT)
        return depth == 0 || (depth - 1) * DIGIT_BYTES <= value->size;
    return depth <= (value->kind == XP_RANK_BY_NUMBER ? 2 : 0);
}

static int by_digit(const void *a, const void *b) {
    const xp_ranked *left = a, *right = b;
    return left->digit == right->digit ? XP_COMPARE(left->row, right->row)
                                       : XP_COMPARE(left->digit, right->digit);
}

static uint64_t digit_in(const void *item) {
    return ((const xp_ranked *)item)->digit;
}

// A run is in the order of its rows, which a stable sort keeps.
static void sort_run(xp_ranked *run, size_t count) {
    enum { WORTH_A_RADIX_SORT = 512 };
    if (count < WORTH_A_RADIX_SORT) {
        qsort(run, count, sizeof *run, by_digit);
        return;
    }
    void *copy = memcpy(xp_resize(NULL, count, sizeof *run), run, count * sizeof *run);
    XP_AUTOFREE void *sorted = xp_sorted_by(copy, count, sizeof *run, digit_in);
    memcpy(run, sorted, count * sizeof *run);
}

// Returns whether the digits differ.
static bool sort_by_digit(const xp_ranking *ranking, xp_ranked *run, size_t count, size_t depth,
                          bool descending) {
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        run[i].digit = digit_of(&ranking->values[run[i].row], depth, descending);
        sorted &= !i || run[i - 1].digit <= run[i].digit;
    }
    if (!sorted)
        sort_run(run, count);
    for (size_t i = 0; i < count; i++)
        run[i].ties_previous = i && run[i - 1].digit == run[i].digit;
    return run->digit != run[count - 1].digit;
}

// NOLINTNEXTLINE(misc-no-recursion): each level needs another, longer text
static void split_ties(xp_ranking *ranking, xp_ranked *rows, size_t total, size_t first_depth,
                       bool descending) {
    for (size_t start = 0, count; start < total; start += count) {
        xp_ranked *run = rows + start;
        for (count = 1; start + count < total && run[count].ties_previous;)
            count++;
        if (count == 1)
            ranking->is_tied[run->row] = false;
        if (count == 1 || are_same(ranking, run, count))
            continue;
        for (size_t depth = first_depth; has_digit(&ranking->values[run->row], depth); depth++) {
            if (sort_by_digit(ranking, run, count, depth, descending)) {
                split_ties(ranking, run, count, depth + 1, descending);
                break;
            }
        }
    }
}

bool xp_ranking_refine(xp_ranking *ranking, bool descending) {
    split_ties(ranking, ranking->order, ranking->count, 0, descending);
    return memchr(ranking->is_tied, true, ranking->count) != NULL;
}
