#pragma once
// A table from 96-bit keys to ids that any thread may read without a lock, while one at a time
// adds to it. A hit costs one cache line. A zeroed table is empty.

#include <stdatomic.h>

#include "base/index.h"
#include "base/memory.h"

typedef struct xp_id_key {
    uint64_t wide;
    uint32_t narrow;
} xp_id_key;

typedef struct xp_id_slot {
    uint64_t wide;
    _Atomic uint64_t narrow_and_id; // written last; 0 while the slot is free
} xp_id_slot;

typedef struct xp_id_slots {
    size_t mask;
    struct xp_id_slots *outgrown; // kept for the threads that may still be reading it
    xp_id_slot items[];
} xp_id_slots;

typedef struct xp_shared_ids {
    // Adding must not disturb the cache line that every reader loads.
    char before[64];
    _Atomic(xp_id_slots *) slots;
    char after[64];
    size_t count;
} xp_shared_ids;

static inline uint64_t xp_id_hash(xp_id_key key) {
    return xp_hash_mix((uint64_t)key.narrow << 32, key.wide);
}

// 0 if the key is not there, or is being added just now.
static inline uint32_t xp_shared_ids_find(const xp_shared_ids *table, xp_id_key key) {
    const xp_id_slots *slots = atomic_load_explicit(&table->slots, memory_order_acquire);
    for (uint64_t at = xp_id_hash(key); slots; at++) {
        const xp_id_slot *slot = &slots->items[at & slots->mask];
        uint64_t word = atomic_load_explicit(&slot->narrow_and_id, memory_order_acquire);
        if (!word || (word >> 32 == key.narrow && slot->wide == key.wide))
            return (uint32_t)word;
    }
    return 0;
}

XP_PREFETCHING void xp_shared_ids_prefetch(const xp_shared_ids *table, xp_id_key key) {
    const xp_id_slots *slots = atomic_load_explicit(&table->slots, memory_order_acquire);
    if (slots)
        __builtin_prefetch(&slots->items[xp_id_hash(key) & slots->mask]);
}

// The key is new and the id is not 0. Callers take turns.
void xp_shared_ids_add(xp_shared_ids *table, xp_id_key key, uint32_t id);
// Frees what growing left behind. No other thread may be reading.
void xp_shared_ids_tidy(xp_shared_ids *table);
void xp_shared_ids_deinit(xp_shared_ids *table);
