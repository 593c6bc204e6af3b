#include "../storage/cache.h"

void index_build(size_t pages) {
    fill_pages(pages);
    cache_grow(300);
}
