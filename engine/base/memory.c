#include "base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// malloc reserves 64 MiB for each thread, which counts against `ulimit -v` although it is not used.
void xp_fit_address_space(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

void xp_out_of_memory(void) {
    fputs("xperf: out of memory; raise the memory limit or use a smaller input\n", stderr);
    _exit(1);
}

static void *checked(void *memory) {
    if (!memory)
        xp_out_of_memory();
    return memory;
}

static void advise(void *memory, size_t size, int advice) {
    size_t into_page = (uintptr_t)memory % getpagesize();
    madvise((char *)memory - into_page, into_page + size, advice);
}

// Large tables are read at random, so huge pages save both page faults and TLB misses.
void *xp_on_huge_pages(void *memory, size_t size) {
    if (size >= XP_HUGE_PAGE)
        advise(memory, malloc_usable_size(memory), MADV_HUGEPAGE);
    return memory;
}

void *xp_prefault(void *memory, size_t size) {
    enum { WORTH_A_CALL = 128 << 10 };
    if (memory && size >= WORTH_A_CALL)
        advise(memory, size, MADV_POPULATE_WRITE);
    return memory;
}

void *xp_alloc(size_t count, size_t size) {
    void *memory = checked(calloc(count ? count : 1, size ? size : 1));
    return xp_prefault(xp_on_huge_pages(memory, count * size), count * size);
}

// A page of calloc's that is read before it is written faults twice.
void *xp_alloc_table(size_t size) {
    void *memory = size < XP_HUGE_PAGE ? malloc(size) : memalign(XP_HUGE_PAGE, size);
    return memset(xp_on_huge_pages(checked(memory), size), 0, size);
}

void *xp_resize(void *memory, size_t count, size_t size) {
    return xp_on_huge_pages(checked(reallocarray(memory, count ? count : 1, size ? size : 1)),
                            count * size);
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
