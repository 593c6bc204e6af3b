#include "samples/stack_ids.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"
#include "base/output.h"
#include "samples/stack_skid.h"

enum {
    CHAIN_SLOTS = 1 << 16,
    WAYS = 2,        // a chain may be in either of two neighbouring slots, the newer one first
    SHORT_CHAIN = 4, // resolving this few addresses costs less than looking the chain up
};

// A raw call chain that has been resolved before. 96 bits of hash stand for its bytes.
typedef struct chain_slot {
    uint64_t wide;
    uint32_t narrow, stack;
    xp_validity validity;
    xp_stack_verdict verdict;
} chain_slot;

typedef struct xp_chain_cache {
    chain_slot *slots;
    xp_output pending; // the stacks of one batch that have no id yet
} chain_cache;

typedef struct lookup {
    xp_sample *sample;
    chain_slot wanted, *slot; // no slot if the chain is not worth keeping
    xp_id_key key;
    size_t offset; // in `pending`
} lookup;

void xp_chain_cache_free(chain_cache *cache) {
    if (!cache)
        return;
    free(cache->slots);
    xp_output_deinit(&cache->pending);
    free(cache);
}

static void choose_slot(xp_resolver *resolver, lookup *item, bool leaf_implied) {
    const xp_sample *sample = item->sample;
    chain_cache *cache = resolver->chains;
    if (sample->chain_count <= SHORT_CHAIN || !xp_stack_is_chain(resolver, sample))
        return;
    XXH128_hash_t hash = XXH3_128bits(sample->chain, 8 * (size_t)sample->chain_count);
    hash.low64 ^= xp_hash_mix(resolver->machine->kernel->stamp << 32, sample->thread->space->stamp);
    if (leaf_implied) // a precise sample's own address may differ from its chain's first
        hash.high64 ^= xp_hash_mix(0, sample->ip);
    if (sample->user_regs_abi) { // a link register may add a frame
        uint64_t mask = resolver->recording->events[sample->event].user_regs_mask;
        hash.low64 ^= XXH3_64bits(sample->user_regs, 8 * (size_t)__builtin_popcountll(mask));
    }
    if (!cache->slots)
        cache->slots = xp_alloc_table(CHAIN_SLOTS * sizeof *cache->slots);
    item->wanted = (chain_slot){.wide = hash.low64, .narrow = (uint32_t)hash.high64};
    item->slot = &cache->slots[hash.low64 % (CHAIN_SLOTS / WAYS) * WAYS];
    __builtin_prefetch(item->slot);
    __builtin_prefetch(&item->slot[WAYS - 1].verdict);
}

static bool take_cached(xp_resolver *resolver, const lookup *item) {
    for (const chain_slot *slot = item->slot; slot && slot < item->slot + WAYS; slot++) {
        if (slot->wide == item->wanted.wide && slot->narrow == item->wanted.narrow &&
            xp_valid_at(slot->validity, item->sample->moment)) {
            item->sample->stack = slot->stack;
            xp_count_stack(resolver, slot->verdict);
            return true;
        }
    }
    return false;
}

static bool starts_at_own_location(xp_resolver *resolver, xp_sample *sample,
                                   const xp_stack *stack) {
    if (!sample->location)
        xp_resolve_ip(resolver, sample);
    return stack->count && stack->locations[0] == sample->location;
}

static void gather(xp_resolver *resolver, lookup *item, bool leaf_implied) {
    xp_frames frames = xp_resolve_frames(resolver, item->sample);
    xp_output *pending = &resolver->chains->pending;
    xp_stack head = *frames.stack;
    head.lacks_leaf = leaf_implied && starts_at_own_location(resolver, item->sample, frames.stack);
    xp_skid skid = {head.lacks_leaf, false};
    bool is_precise = resolver->recording->events[item->sample->event].precise;
    if (leaf_implied && is_precise && head.count && !head.lacks_leaf) {
        skid = xp_measure_skid(resolver, item->sample, &frames);
        head.lacks_leaf = skid.frames > 0;
    }
    uint32_t callers = head.count - skid.frames;
    head.count = callers + skid.is_unsure;
    item->offset = pending->size;
    xp_put(pending, &head, sizeof head);
    if (skid.is_unsure) {
        uint32_t unknown = xp_location_at(resolver, (xp_place){resolver->machine->unknown, 0});
        xp_put(pending, &unknown, sizeof unknown);
    }
    xp_put(pending, frames.stack->locations + skid.frames, callers * sizeof *head.locations);
    item->wanted.validity = frames.validity;
    item->wanted.verdict = frames.verdict;
    item->key = xp_stack_key((const xp_stack *)(pending->bytes + item->offset));
    xp_shared_ids_prefetch(&resolver->catalog->stack_ids, item->key);
}

void xp_resolve_stacks(xp_resolver *resolver, xp_sample *const *samples, size_t count,
                       bool leaf_implied) {
    if (!resolver->chains) {
        resolver->chains = xp_alloc(1, sizeof *resolver->chains);
        xp_output_init(&resolver->chains->pending, -1);
    }
    xp_output *pending = &resolver->chains->pending;
    lookup items[XP_STACK_BATCH], *missed = items;
    for (size_t i = 0; i < count; i++) {
        items[i].sample = samples[i];
        items[i].slot = NULL;
        choose_slot(resolver, &items[i], leaf_implied);
    }
    for (size_t i = 0; i < count; i++) {
        if (!take_cached(resolver, &items[i])) {
            xp_prefetch_frames(resolver, samples[i]);
            *missed++ = items[i];
        }
    }
    pending->size = 0;
    for (lookup *item = items; item < missed; item++)
        gather(resolver, item, leaf_implied);
    for (lookup *item = items; item < missed; item++) {
        item->sample->stack = item->wanted.stack = xp_catalog_stack(
            resolver->catalog, item->key, (const xp_stack *)(pending->bytes + item->offset));
        if (item->slot) {
            item->slot[1] = item->slot[0];
            item->slot[0] = item->wanted;
        }
    }
}
