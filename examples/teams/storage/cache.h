#include "../common/pages.h"

// Inlined into its callers, and still billed to the storage team.
static inline void cache_grow(size_t pages) {
    fill_pages(pages);
}
