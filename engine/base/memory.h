#pragma once
// Allocation that never returns NULL: running out of memory ends the program with a message.

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define XP_LENGTH(array) (sizeof(array) / sizeof *(array))
// -1, 0 or 1, as qsort wants it.
#define XP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define XP_CLEANUP(function) __attribute__((cleanup(function)))
#define XP_AUTOFREE XP_CLEANUP(xp_free_indirect)
// GCC drops the calls to a function that only prefetches, unless they are inlined first.
#define XP_PREFETCHING __attribute__((always_inline)) static inline

enum { XP_HUGE_PAGE = 2 << 20 };

// For the start of the program.
void xp_fit_address_space(void);
_Noreturn void xp_out_of_memory(void);
// Zero-filled.
void *xp_alloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
// The same for a hash table, all of whose pages will be used. It takes far fewer page faults.
void *xp_alloc_table(size_t size) __attribute__((malloc, returns_nonnull));
void *xp_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
// Advises huge pages for a large block from malloc, and returns it.
void *xp_on_huge_pages(void *memory, size_t size);
// Gets all the pages of a large block that is about to be filled, which costs less than faults.
void *xp_prefault(void *memory, size_t size);
char *xp_strdup(const char *text);
char *xp_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *xp_vformat(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

// Returns `items` with room for `needed` of them; the added room is not initialised.
static inline void *xp_reserve(void *items, size_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity)
        return items;
    *capacity = needed > *capacity * 2 + 4 ? needed : *capacity * 2 + 4;
    return xp_resize(items, *capacity, size);
}

// The address of a new last element of a struct with `items`, `count` and `capacity`.
#define XP_APPEND(list)                                                                            \
    ((list).items =                                                                                \
         xp_reserve((list).items, &(list).capacity, (list).count + 1, sizeof *(list).items),       \
     &(list).items[(list).count++])

// The same for a new element at `index`, which the later ones make room for.
#define XP_INSERT(list, index)                                                                     \
    ((void)XP_APPEND(list),                                                                        \
     memmove(&(list).items[(index) + 1], &(list).items[index],                                     \
             ((list).count - 1 - (index)) * sizeof *(list).items),                                 \
     &(list).items[index])

static inline void xp_free_indirect(void *pointer) {
    free(*(void **)pointer);
}
