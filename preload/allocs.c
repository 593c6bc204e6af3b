// The library that the script `allocs` preloads into a command. It stands in front of the program's
// allocator, picks a sample of the allocated bytes, and calls `xperf_allocated` and `xperf_freed`
// for those alone. xperf probes these two functions, so other calls cost nanoseconds where a probe
// costs microseconds.
//
// Each call site is sampled apart, so a small leak is measured as well as the churn beside it. A
// site's bytes are cut into periods, and one byte at random in each stands for the whole period.
// That is unbiased whatever the periods are, so they grow with the site's total.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define EXPORTED __attribute__((visibility("default")))
#define INLINED __attribute__((always_inline)) static inline
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    SITE_BITS = 12,
    CALLER_WORDS = 6,        // of the caller's frame, in which to look for return addresses
    PERIODS_IN_SITE = 64,    // a period is at most this part of its site's total, or of
    PERIODS_IN_THREAD = 256, // its thread's while that is below USUAL_PERIOD
    USUAL_PERIOD = 32768,
    MOST_CALLS_IN_PERIOD = 2048,
    BUCKET_BITS = 16,
    BUCKET_SLOTS = 8,
    PAGE = 4096,
};

// What xperf probes. The kernel emulates a `nop`, which is quicker than stepping over another
// instruction. Each is reached by a tail call, so that its caller is the program's own function.

EXPORTED __attribute__((noinline)) void *xperf_allocated(void *block, size_t bytes) {
    __asm__ volatile("nop" : : "r"(block), "r"(bytes));
    return block;
}

EXPORTED __attribute__((noinline)) void xperf_freed(void *block) {
    __asm__ volatile("nop" : : "r"(block));
}

// The allocator behind this one.

static struct {
    __typeof__(malloc) *malloc;
    __typeof__(calloc) *calloc;
    __typeof__(realloc) *realloc;
    __typeof__(free) *free;
    __typeof__(posix_memalign) *posix_memalign;
    __typeof__(aligned_alloc) *aligned_alloc, *memalign;
} next;

// dlsym may allocate before it has found the allocator.
static _Alignas(16) char early[PAGE];
static size_t early_used;

static uintptr_t program_code, program_code_size;
static int64_t fixed_period;
static pthread_key_t thread_end;

static bool is_early(const void *block) {
    return (uintptr_t)block - (uintptr_t)early < sizeof early;
}

static void *allocate_early(size_t size) {
    if (size > sizeof early - early_used)
        return NULL;
    early_used += (size + 15) & ~15UL;
    return early + early_used - ((size + 15) & ~15UL);
}

// False while the search is under way.
static bool find_allocator(void) {
    static bool searching;
    if (searching)
        return false;
    searching = true;
    next.free = dlsym(RTLD_NEXT, "free");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
    next.memalign = dlsym(RTLD_NEXT, "memalign");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.malloc = dlsym(RTLD_NEXT, "malloc");
    return true;
}

// The sampled blocks that have not been freed. Threads share these tables, and take no lock.

static _Atomic uint32_t sampled_counts[1 << BUCKET_BITS]; // by the bucket that a block hashes to
static _Atomic uintptr_t sampled_blocks[BUCKET_SLOTS << BUCKET_BITS];
static atomic_uint longest_search = BUCKET_SLOTS;

INLINED size_t bucket_of(const void *block) {
    return (uintptr_t)block * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);
}

static _Atomic uintptr_t *slot_at(size_t bucket, size_t step) {
    return &sampled_blocks[(bucket * BUCKET_SLOTS + step) % (BUCKET_SLOTS << BUCKET_BITS)];
}

// With no room left, every later `free` in that bucket is reported, and xperf sorts them out.
static const uint32_t OVERFLOWED = 1U << 31;

static void remember(void *block) {
    enum { MOST_STEPS = 64 };
    size_t bucket = bucket_of(block);
    for (unsigned step = 0; step < MOST_STEPS; step++) {
        uintptr_t vacant = 0;
        if (!atomic_compare_exchange_strong(slot_at(bucket, step), &vacant, (uintptr_t)block))
            continue;
        if (step >= longest_search)
            longest_search = MOST_STEPS;
        sampled_counts[bucket]++;
        return;
    }
    sampled_counts[bucket] |= OVERFLOWED;
}

__attribute__((noinline)) static bool forget(void *block) {
    size_t bucket = bucket_of(block);
    for (unsigned step = 0, most = longest_search; step < most; step++) {
        if (atomic_load_explicit(slot_at(bucket, step), memory_order_relaxed) != (uintptr_t)block)
            continue;
        *slot_at(bucket, step) = 0;
        sampled_counts[bucket]--;
        return true;
    }
    return sampled_counts[bucket] & OVERFLOWED;
}

INLINED bool was_sampled(void *block) {
    return UNLIKELY(
               atomic_load_explicit(&sampled_counts[bucket_of(block)], memory_order_relaxed)) &&
           block && forget(block);
}

// The choice of samples. Each thread has a sampler, which a later thread takes over.

typedef struct site {
    int64_t left;   // bytes before the chosen one of this period
    int64_t beyond; // and from there to the period's end
    int64_t period, total;
} site;

typedef struct sampler {
    site sites[1 << SITE_BITS];
    int64_t total;
    uint64_t random;
    atomic_bool is_taken;
    struct sampler *older;
} sampler;

static _Atomic(sampler *) newest_sampler;
static __thread __attribute__((tls_model("initial-exec"))) sampler *own_sampler;

static void release_sampler(void *released) {
    own_sampler = NULL;
    ((sampler *)released)->is_taken = false;
}

static sampler *take_sampler(void) {
    sampler *found = newest_sampler;
    while (found && (found->is_taken || atomic_exchange(&found->is_taken, true)))
        found = found->older;
    if (!found) {
        found =
            mmap(NULL, sizeof *found, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (found == MAP_FAILED)
            return NULL;
        found->is_taken = true;
        found->random = (uintptr_t)found;
        found->older = newest_sampler;
        while (!atomic_compare_exchange_weak(&newest_sampler, &found->older, found)) {
        }
    }
    own_sampler = found;
    if (program_code) // or the key has yet to be made
        pthread_setspecific(thread_end, found);
    return found;
}

static int64_t period_for(const sampler *self, const site *at, int64_t size) {
    if (fixed_period)
        return fixed_period;
    int64_t least = self->total / PERIODS_IN_THREAD, period = at->total / PERIODS_IN_SITE;
    least = least < USUAL_PERIOD ? least : USUAL_PERIOD;
    // A site's first blocks are taken as they are, so that a rare one does not stand for much more.
    least = least < 2 * at->total ? least : 2 * at->total;
    // A busy site goes on being sampled, since it may leak a few of its blocks.
    if (period / MOST_CALLS_IN_PERIOD > size)
        period = size * MOST_CALLS_IN_PERIOD;
    return (period > least ? period : least) + 1;
}

static void start_period(sampler *self, site *at, int64_t size) {
    self->random = self->random * 6364136223846793005 + 1442695040888963407;
    at->period = period_for(self, at, size);
    int64_t chosen = (int64_t)((self->random >> 16) % at->period);
    at->left += at->beyond + chosen;
    at->beyond = at->period - chosen;
}

// How many bytes a block stands for.
static int64_t weigh(sampler *self, site *at, int64_t size) {
    int64_t bytes = 0;
    if (size >= period_for(self, at, size)) {
        bytes = size;
    } else {
        if (!at->period)
            start_period(self, at, size);
        for (at->left -= size; at->left < 0; start_period(self, at, size))
            bytes += at->period;
    }
    at->total += bytes;
    self->total += bytes;
    return bytes;
}

__attribute__((noinline)) static void *consider(void *block, size_t size, size_t site_number) {
    sampler *self = own_sampler ? own_sampler : take_sampler();
    int64_t bytes = self && size ? weigh(self, &self->sites[site_number], (int64_t)size) : 0;
    if (!bytes)
        return block;
    remember(block);
    return xperf_allocated(block, bytes);
}

// Tells call sites apart without unwinding: by the return address, the stack's depth, the size, and
// any return addresses just above, which see through `operator new` and its like. Sites that look
// alike are still sampled fairly.
INLINED size_t site_of(size_t size, uintptr_t caller, const uintptr_t *frame) {
    uintptr_t key =
        caller + (uintptr_t)frame % PAGE * 0x10001 + __builtin_clzl(size | 1) * 0x9e3779b1UL;
    // The stack may end with this page.
    if ((uintptr_t)frame % PAGE <= PAGE - CALLER_WORDS * sizeof *frame)
        for (int i = 0; i < CALLER_WORDS; i++)
            key += frame[i] - program_code < program_code_size ? frame[i] << 8 : 0;
    return key * 0x9e3779b97f4a7c15 >> (64 - SITE_BITS);
}

INLINED void *count(void *block, size_t size, size_t site_number) {
    sampler *self = own_sampler;
    if (UNLIKELY(!block))
        return NULL;
    if (UNLIKELY(!self || self->sites[site_number].left < (int64_t)size))
        return consider(block, size, site_number);
    self->sites[site_number].left -= (int64_t)size;
    return block;
}

#define SITE(size) site_of(size, (uintptr_t)__builtin_return_address(0), __builtin_dwarf_cfa())

// The allocator as the program sees it.

EXPORTED void *malloc(size_t size) {
    if (UNLIKELY(!next.malloc) && !find_allocator())
        return allocate_early(size);
    return count(next.malloc(size), size, SITE(size));
}

EXPORTED void *calloc(size_t number, size_t size) {
    if (UNLIKELY(!next.malloc) && !find_allocator())
        return allocate_early(number * size);
    return count(next.calloc(number, size), number * size, SITE(number * size));
}

// A block is reported before it is freed, since another thread may get its address at once.
EXPORTED void free(void *block) {
    if (was_sampled(block))
        xperf_freed(block);
    if (!UNLIKELY(is_early(block) || (!next.malloc && !find_allocator())))
        next.free(block);
}

EXPORTED void *realloc(void *block, size_t size) {
    if (UNLIKELY(is_early(block) || (!next.malloc && !find_allocator()))) {
        void *moved = malloc(size);
        size_t known = block ? early + sizeof early - (char *)block : 0;
        return moved && block ? memmove(moved, block, size < known ? size : known) : moved;
    }
    if (was_sampled(block))
        xperf_freed(block);
    return count(next.realloc(block, size), size, SITE(size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    if (!next.malloc)
        find_allocator();
    int failure = next.posix_memalign(block, alignment, size);
    if (!failure)
        count(*block, size, SITE(size));
    return failure;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
    if (!next.malloc)
        find_allocator();
    return count(next.aligned_alloc(alignment, size), size, SITE(size));
}

EXPORTED void *memalign(size_t alignment, size_t size) {
    if (!next.malloc)
        find_allocator();
    return count(next.memalign(alignment, size), size, SITE(size));
}

// The first object that is listed is the program.
static int note_program(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size, (void)context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            program_code = object->dlpi_addr + segment->p_vaddr;
            program_code_size = segment->p_memsz;
        }
    }
    return 1;
}

__attribute__((constructor)) static void start(void) {
    const char *period = getenv("XPERF_ALLOCS_PERIOD");
    fixed_period = period ? strtoll(period, NULL, 10) : 0;
    fixed_period = fixed_period > 0 ? fixed_period : 0;
    pthread_key_create(&thread_end, release_sampler);
    dl_iterate_phdr(note_program, NULL);
}
