// Puts rows in order. Values are compared a 64-bit digit at a time, so a sort reads each of them
// once for each digit and not once for each comparison.
#include <endian.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"
#include "table/cell.h"

enum { TEXT_DIGIT_BYTES = 7, NUMBER_DIGITS = 2, WORTH_A_RADIX_SORT = 512, FEW_ROWS = 24 };

typedef struct entry {
    uint64_t digit;
    uint32_t row; // from 0
    bool ties_previous;
} entry;

struct xp_ordering {
    uint32_t count; // of the rows that may still be among the wanted ones
    uint32_t wanted;
    entry *entries;
    const xp_column *column; // of the refinement under way, as is the direction
    bool descending;
};

xp_ordering *xp_ordering_new(uint32_t count, uint32_t wanted) {
    xp_ordering *ordering = xp_alloc(1, sizeof *ordering);
    ordering->count = count;
    ordering->wanted = wanted;
    ordering->entries = xp_alloc_table((count + 1ULL) * sizeof(entry));
    for (uint32_t row = 0; row < count; row++)
        ordering->entries[row] = (entry){.row = row, .ties_previous = row > 0};
    return ordering;
}

void xp_ordering_free(xp_ordering *ordering) {
    free(ordering->entries);
    free(ordering);
}

static uint64_t ordered_bits(double number) {
    uint64_t bits;
    number += 0.0; // -0 becomes 0
    memcpy(&bits, &number, sizeof bits);
    return bits >> 63 ? ~bits : bits | 1ULL << 63;
}

// The lowest byte counts the bytes that are there, so that a text sorts before its extensions.
static uint64_t text_digit(xp_label label, size_t offset) {
    uint64_t bytes = 0;
    size_t left = label.size - offset;
    size_t taken = left < TEXT_DIGIT_BYTES ? left : TEXT_DIGIT_BYTES;
    if (left >= TEXT_DIGIT_BYTES) // a fixed size needs no call, and a NUL follows the text
        memcpy(&bytes, label.text + offset, sizeof bytes);
    else
        memcpy(&bytes, label.text + offset, taken);
    return (be64toh(bytes) & ~0xffULL) | taken;
}

// The first digit tells numbers from text, so the values that share it have digits of one meaning.
// A number's are its nearest double, then the bits of the integer that this may have rounded.
static uint64_t digit_of(xp_label label, size_t depth) {
    if (depth == 0)
        return xp_label_is_text(label) ? 2 : 1;
    if (xp_label_is_text(label))
        return text_digit(label, (depth - 1) * TEXT_DIGIT_BYTES);
    if (depth == 1)
        return ordered_bits(xp_label_number(label));
    return xp_label_is_exact(label) ? label.bits : 0;
}

static bool has_digit(xp_label label, size_t depth) {
    if (depth == 0)
        return true;
    if (xp_label_is_text(label))
        return (depth - 1) * TEXT_DIGIT_BYTES <= label.size;
    return label.kind != XP_LABEL_MISSING && depth <= NUMBER_DIGITS;
}

// A quick test, which may miss equal texts that are stored twice.
static bool are_all_same(const xp_column *column, const entry *run, size_t count) {
    xp_label first = xp_column_label(column, run->row);
    for (size_t i = 1; i < count; i++) {
        xp_label label = xp_column_label(column, run[i].row);
        if (label.kind != first.kind || label.size != first.size || label.bits != first.bits)
            return false;
    }
    return true;
}

static int by_digit(const void *a, const void *b) {
    const entry *left = a, *right = b;
    return left->digit == right->digit ? XP_COMPARE(left->row, right->row)
                                       : XP_COMPARE(left->digit, right->digit);
}

static uint64_t digit_in(const void *item) {
    return ((const entry *)item)->digit;
}

static void sort_by_insertion(entry *run, size_t count) {
    for (size_t i = 1; i < count; i++) {
        entry moved = run[i];
        size_t at = i;
        for (; at > 0 && run[at - 1].digit > moved.digit; at--)
            run[at] = run[at - 1];
        run[at] = moved;
    }
}

// A run is in the order of its rows, which a stable sort keeps.
static void sort_run(entry *run, size_t count) {
    if (count <= FEW_ROWS) {
        sort_by_insertion(run, count);
    } else if (count < WORTH_A_RADIX_SORT) {
        qsort(run, count, sizeof *run, by_digit);
    } else {
        void *copy = xp_on_huge_pages(xp_resize(NULL, count, sizeof *run), count * sizeof *run);
        memcpy(copy, run, count * sizeof *run);
        XP_AUTOFREE void *sorted = xp_sorted_by(copy, count, sizeof *run, digit_in);
        memcpy(run, sorted, count * sizeof *run);
    }
}

// Returns whether the digits differ.
static bool sort_by_digit(const xp_ordering *ordering, entry *run, size_t count, size_t depth) {
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        xp_label label = xp_column_label(ordering->column, run[i].row);
        if (label.kind == XP_LABEL_MISSING)
            run[i].digit = UINT64_MAX;
        else
            run[i].digit = ordering->descending ? ~digit_of(label, depth) : digit_of(label, depth);
        sorted &= !i || run[i - 1].digit <= run[i].digit;
    }
    if (!sorted)
        sort_run(run, count);
    for (size_t i = 0; i < count; i++)
        run[i].ties_previous = i && run[i - 1].digit == run[i].digit;
    return run->digit != run[count - 1].digit;
}

// Sorts each run of tied entries by its first digit that differs, and then by the later ones.
static void split_ties(xp_ordering *ordering, entry *entries, size_t total, size_t first_depth) {
    for (size_t start = 0, count; start < total; start += count) {
        entry *run = entries + start;
        for (count = 1; start + count < total && run[count].ties_previous;)
            count++;
        if (count == 1 || are_all_same(ordering->column, run, count))
            continue;
        xp_label example = xp_column_label(ordering->column, run->row);
        for (size_t depth = first_depth; has_digit(example, depth); depth++) {
            if (sort_by_digit(ordering, run, count, depth)) {
                split_ties(ordering, run, count, depth + 1);
                break;
            }
        }
    }
}

bool xp_ordering_refine(xp_ordering *ordering, const xp_column *column, bool descending) {
    ordering->column = column;
    ordering->descending = descending;
    split_ties(ordering, ordering->entries, ordering->count, 0);
    ordering->count = ordering->wanted;
    while (ordering->entries[ordering->count].ties_previous)
        ordering->count++;
    for (uint32_t i = 1; i < ordering->count; i++)
        if (ordering->entries[i].ties_previous)
            return true;
    return false;
}

uint32_t xp_ordering_ties(const xp_ordering *ordering, uint32_t *rows) {
    uint32_t count = 0;
    // There is always an entry after the last, and it ties with nothing.
    for (uint32_t i = 0; i < ordering->count; i++)
        if (ordering->entries[i].ties_previous || ordering->entries[i + 1].ties_previous)
            rows[count++] = ordering->entries[i].row + 1;
    return count;
}

void xp_ordering_rows(const xp_ordering *ordering, uint32_t *rows) {
    for (uint32_t i = 0; i < ordering->wanted; i++)
        rows[i] = ordering->entries[i].row + 1;
}
