// Page faults are a fifth of the time of a short command, and of a long table. So Lua's small
// objects lie in huge pages, with no headers, and a freed one waits for the next of its size.
// With LuaJIT's own allocator, `stat true` takes 6.6 ms in place of 4.5, and a script's run over
// three million samples a tenth longer.
#include "host/heap.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memory.h"

enum {
    WORD = 8,
    LARGEST_SMALL = 2048,
    // Ordinary pages follow the first huge one, for a command that needs only a little more.
    // Clearing a second huge page would add a twentieth to `stat true`.
    FIRST_PAGE = XP_HUGE_PAGE + (512 << 10),
    FIRST_COLLECTION_KIB = 4096,
    LARGE_START_KIB = 131072,
    ADDRESS_BITS = 47
};

// It stands at the start of its first page.
typedef struct heap {
    char *next, *end, *below;
    char *later_pages;                     // a list, through their first words
    void *freed[LARGEST_SMALL / WORD + 1]; // lists, by size in words
    lua_Alloc usual;
    void *usual_context;
} heap;

// LuaJIT's values hold 47 bits of an address, and arm64 hands out 48 unless asked for a place.
static char *new_page(char **below, size_t size) {
    size_t room_size = size + XP_HUGE_PAGE;
    *below -= room_size;
    char *room =
        mmap(*below, room_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    if ((uintptr_t)(room + room_size) >> ADDRESS_BITS) {
        munmap(room, room_size);
        return NULL;
    }
    char *page = room + XP_HUGE_PAGE - (uintptr_t)room % XP_HUGE_PAGE;
    munmap(room, page - room);
    munmap(page + size, room + XP_HUGE_PAGE - page);
    madvise(page, XP_HUGE_PAGE, MADV_HUGEPAGE);
    return page;
}

static size_t words_of(size_t size) {
    return (size + WORD - 1) / WORD;
}

// Start-up's large blocks lie there too, and are never used again.
static bool in_first_page(const heap *self, const void *block) {
    return (uintptr_t)block - (uintptr_t)self < FIRST_PAGE;
}

static void *carve(heap *self, size_t size) {
    self->next += words_of(size) * WORD;
    return self->next - words_of(size) * WORD;
}

static void *take(heap *self, size_t size) {
    bool fits = size <= (size_t)(self->end - self->next);
    if (size > LARGEST_SMALL)
        return fits && in_first_page(self, self->next)
                   ? carve(self, size)
                   : xp_prefault(self->usual(self->usual_context, NULL, 0, size), size);
    void **freed = &self->freed[words_of(size)], *block = *freed;
    if (block) {
        *freed = *(void **)block;
        return block;
    }
    if (!fits) {
        char *page = new_page(&self->below, XP_HUGE_PAGE);
        if (!page)
            return self->usual(self->usual_context, NULL, 0, words_of(size) * WORD);
        *(char **)page = self->later_pages;
        self->later_pages = page;
        self->next = page + WORD;
        self->end = page + XP_HUGE_PAGE;
    }
    return carve(self, size);
}

// The few small blocks that came from the usual allocator are whole words too, and join the lists.
static void give_back(heap *self, void *block, size_t size) {
    if (size > LARGEST_SMALL) {
        if (!in_first_page(self, block))
            self->usual(self->usual_context, block, size, 0);
    } else if (size) {
        *(void **)block = self->freed[words_of(size)];
        self->freed[words_of(size)] = block;
    }
}

static void *allocate(void *context, void *old, size_t old_size, size_t size) {
    heap *self = context;
    if (old && old_size > LARGEST_SMALL && size > LARGEST_SMALL && !in_first_page(self, old))
        return self->usual(self->usual_context, old, old_size, size);
    void *block = size ? take(self, size) : NULL;
    if (old && block)
        memcpy(block, old, size < old_size ? size : old_size);
    if (old && (block || !size))
        give_back(self, old, old_size);
    return block;
}

// Nearly all that start-up allocates stays alive, so collecting the first megabytes frees little.
static void delay_collection(lua_State *state, int kibibytes) {
    int pause = 100 * kibibytes / lua_gc(state, LUA_GCCOUNT, 0);
    int usual = lua_gc(state, LUA_GCSETPAUSE, pause);
    lua_gc(state, LUA_GCRESTART, -1); // -1 sets the threshold from the pause
    lua_gc(state, LUA_GCSETPAUSE, usual);
}

void xp_lua_prepare_heap(lua_State *state) {
    delay_collection(state, FIRST_COLLECTION_KIB);
    char *below = (char *)state - 8L * XP_HUGE_PAGE;
    heap *self = (heap *)new_page(&below, FIRST_PAGE);
    if (!self)
        return;
    self->below = below;
    self->next = (char *)(self + 1);
    self->end = (char *)self + FIRST_PAGE;
    self->usual = lua_getallocf(state, &self->usual_context);
    lua_setallocf(state, allocate, self);
}

int xp_lua_expect_large_start(lua_State *state) {
    delay_collection(state, LARGE_START_KIB);
    return 0;
}

int xp_lua_heap_inherited(lua_State *state) {
    void *first;
    if (lua_getallocf(state, &first) != allocate)
        return 0;
    int advice = lua_toboolean(state, 1) ? MADV_DOFORK : MADV_DONTFORK;
    madvise(first, FIRST_PAGE, advice);
    for (char *page = ((heap *)first)->later_pages; page; page = *(char **)page)
        madvise(page, XP_HUGE_PAGE, advice);
    return 0;
}
