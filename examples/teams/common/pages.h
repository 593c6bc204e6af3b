#include <stddef.h>
#include <sys/mman.h>

// Maps fresh pages and writes to each, which costs one page fault a page.
static inline void fill_pages(size_t count) {
    size_t size = count * 4096;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return;
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)pages)[at] = 1;
    munmap(pages, size);
}
