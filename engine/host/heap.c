// Page faults are a fifth of a short command's time, and nearly all that start-up allocates stays
// alive. So the first allocations fill one huge page, in order, and are never given back.
#include "host/heap.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, ALIGNMENT = 8, FIRST_COLLECTION_KIB = 4096, ADDRESS_BITS = 47 };

// It stands at the start of the page that it describes.
typedef struct first_page {
    size_t used;
    lua_Alloc usual;
    void *usual_context;
} first_page;

static void *allocate(void *context, void *old, size_t old_size, size_t size) {
    first_page *page = context;
    if (old && (uintptr_t)old - (uintptr_t)page >= HUGE_PAGE)
        return page->usual(page->usual_context, old, old_size, size);
    if (size <= old_size)
        return size ? old : NULL;
    void *block = (char *)page + page->used;
    if (size <= HUGE_PAGE - page->used)
        page->used += (size + ALIGNMENT - 1) & -ALIGNMENT;
    else
        block = page->usual(page->usual_context, NULL, 0, size);
    return block && old ? memcpy(block, old, old_size) : block;
}

static void delay_first_collection(lua_State *state) {
    int pause = 100 * FIRST_COLLECTION_KIB / lua_gc(state, LUA_GCCOUNT, 0);
    int usual = lua_gc(state, LUA_GCSETPAUSE, pause);
    lua_gc(state, LUA_GCRESTART, -1); // -1 sets the threshold from the pause
    lua_gc(state, LUA_GCSETPAUSE, usual);
}

void xp_lua_prepare_heap(lua_State *state) {
    delay_first_collection(state);
    // LuaJIT's values hold 47 bits of an address, and arm64 hands out 48 unless asked for a place.
    char *near = (char *)state - 8L * HUGE_PAGE;
    char *room =
        mmap(near, 2UL * HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED || (uintptr_t)(room + 2L * HUGE_PAGE) >> ADDRESS_BITS)
        return;
    first_page *page = (first_page *)(room + (-(uintptr_t)room & (HUGE_PAGE - 1)));
    madvise(page, HUGE_PAGE, MADV_HUGEPAGE);
    page->used = sizeof *page;
    page->usual = lua_getallocf(state, &page->usual_context);
    lua_setallocf(state, allocate, page);
}

int xp_lua_heap_inherited(lua_State *state) {
    void *page;
    if (lua_getallocf(state, &page) == allocate)
        madvise(page, HUGE_PAGE, lua_toboolean(state, 1) ? MADV_DOFORK : MADV_DONTFORK);
    return 0;
}
