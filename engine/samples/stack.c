#include "samples/stack.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cursor.h"
#include "base/memory.h"

enum { CHAIN_SLOTS = 1 << 15, MAX_FRAMES = 1 << 14 };

// A raw call chain that has been resolved before. 128 bits of hash stand for its bytes.
typedef struct chain_slot {
    XXH128_hash_t hash;
    xp_validity validity;
    uint32_t stack, cut;
} chain_slot;

typedef struct xp_stack_builder {
    chain_slot chains[CHAIN_SLOTS];
    xp_validity validity;
    uint32_t limit;
    xp_stack *stack;                // with room for MAX_FRAMES
    uint64_t addresses[MAX_FRAMES]; // of its frames, at run time
} builder;

static builder *builder_of(xp_resolver *resolver) {
    if (!resolver->builder) {
        builder *made = resolver->builder = xp_alloc(1, sizeof *made);
        made->stack = xp_alloc(1, sizeof(xp_stack) + MAX_FRAMES * sizeof(uint32_t));
        uint32_t wanted = resolver->max_stack;
        made->limit = wanted && wanted < MAX_FRAMES ? wanted : MAX_FRAMES;
    }
    return resolver->builder;
}

void xp_stack_builder_free(builder *self) {
    if (self)
        free(self->stack);
    free(self);
}

static inline void push_address(xp_resolver *resolver, const xp_sample *sample, unsigned mode,
                                uint64_t address) {
    builder *self = resolver->builder;
    if (self->stack->count == self->limit)
        return;
    self->addresses[self->stack->count] = address;
    self->stack->locations[self->stack->count++] =
        xp_resolve_address(resolver, sample, mode, address, &self->validity);
}

static unsigned mode_of_context(uint64_t marker) {
    return marker == (uint64_t)PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL
           : marker == (uint64_t)PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER
           : marker == (uint64_t)PERF_CONTEXT_HV   ? PERF_RECORD_MISC_HYPERVISOR
                                                   : PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

static void push_chain(xp_resolver *resolver, const xp_sample *sample, bool kernel_only) {
    unsigned mode = PERF_RECORD_MISC_USER;
    for (size_t i = 0; i < sample->chain_count; i++) {
        uint64_t address = xp_load64(sample->chain + 8 * i);
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            mode = mode_of_context(address);
        else if (mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ||
                 (kernel_only && mode == PERF_RECORD_MISC_USER))
            return;
        else
            push_address(resolver, sample, mode, address);
    }
}

// Each entry is a call that has not returned. For a sample in the kernel, the newest one's target
// stands for the program's own position.
static void push_branch_calls(xp_resolver *resolver, const xp_sample *sample) {
    bool in_program = xp_sample_mode(sample) == PERF_RECORD_MISC_USER;
    push_address(resolver, sample, PERF_RECORD_MISC_USER,
                 in_program ? sample->ip : sample->branches[0].to);
    for (size_t i = 0; i < sample->branch_count; i++)
        push_address(resolver, sample, PERF_RECORD_MISC_USER, sample->branches[i].from);
}

static bool has_branch_calls(const xp_resolver *resolver, const xp_sample *sample) {
    return sample->branch_count && resolver->recording->events[sample->event].branch_sample_type &
                                       PERF_SAMPLE_BRANCH_CALL_STACK;
}

static void gather_frames(xp_resolver *resolver, const xp_sample *sample) {
    builder *self = resolver->builder;
    xp_stack *stack = self->stack;
    stack->count = stack->cut = 0;
    self->validity = (xp_validity){0, UINT64_MAX};
    bool from_branches = has_branch_calls(resolver, sample);
    push_chain(resolver, sample, from_branches);
    if (from_branches)
        push_branch_calls(resolver, sample);
}

const xp_stack *xp_resolve_frames(xp_resolver *resolver, const xp_sample *sample,
                                  const uint64_t **addresses) {
    builder *self = builder_of(resolver);
    gather_frames(resolver, sample);
    resolver->stacks++;
    resolver->cut_stacks += self->stack->cut != 0;
    *addresses = self->addresses;
    return self->stack;
}

static void build(xp_resolver *resolver, const xp_sample *sample, chain_slot *result) {
    builder *self = resolver->builder;
    xp_stack *stack = self->stack;
    gather_frames(resolver, sample);
    pthread_mutex_lock(resolver->lock);
    result->stack = xp_intern(&resolver->catalog->stacks, stack,
                              sizeof *stack + stack->count * sizeof *stack->locations);
    pthread_mutex_unlock(resolver->lock);
    result->validity = self->validity;
    result->cut = stack->cut;
}

uint32_t xp_resolve_stack(xp_resolver *resolver, const xp_sample *sample) {
    builder *self = builder_of(resolver);
    chain_slot uncached, *slot = &uncached;
    if (!sample->chain_count || has_branch_calls(resolver, sample)) {
        build(resolver, sample, slot);
    } else {
        uint64_t spaces =
            xp_hash_mix(resolver->machine->kernel->stamp << 32, sample->thread->space->stamp);
        XXH128_hash_t hash = XXH3_128bits(sample->chain, 8 * (size_t)sample->chain_count);
        hash.low64 ^= spaces;
        slot = &self->chains[hash.low64 % CHAIN_SLOTS];
        if (!XXH128_isEqual(slot->hash, hash) || !xp_valid_at(slot->validity, sample->moment)) {
            slot->hash = hash;
            build(resolver, sample, slot);
        }
    }
    resolver->stacks++;
    resolver->cut_stacks += slot->cut != 0;
    return slot->stack;
}
