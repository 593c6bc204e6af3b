#include "base/shared_ids.h"

enum { FIRST_SIZE = 1 << 10 };

static void place(xp_id_slots *slots, uint64_t wide, uint64_t narrow_and_id) {
    uint64_t at = xp_id_hash((xp_id_key){wide, narrow_and_id >> 32});
    while (
        atomic_load_explicit(&slots->items[at & slots->mask].narrow_and_id, memory_order_relaxed))
        at++;
    xp_id_slot *slot = &slots->items[at & slots->mask];
    slot->wide = wide;
    atomic_store_explicit(&slot->narrow_and_id, narrow_and_id, memory_order_release);
}

static xp_id_slots *grown(xp_id_slots *old) {
    size_t size = old ? 2 * (old->mask + 1) : FIRST_SIZE;
    xp_id_slots *slots = xp_alloc_table(sizeof *slots + size * sizeof *slots->items);
    slots->mask = size - 1;
    slots->outgrown = old;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->items[i].narrow_and_id)
            place(slots, old->items[i].wide, old->items[i].narrow_and_id);
    return slots;
}

void xp_shared_ids_add(xp_shared_ids *table, xp_id_key key, uint32_t id) {
    xp_id_slots *slots = table->slots;
    if (!slots || table->count > slots->mask / 2)
        table->slots = slots = grown(slots);
    table->count++;
    place(slots, key.wide, (uint64_t)key.narrow << 32 | id);
}

void xp_shared_ids_tidy(xp_shared_ids *table) {
    for (xp_id_slots *slots = table->slots, *old; slots && (old = slots->outgrown); free(old))
        slots->outgrown = old->outgrown;
}

void xp_shared_ids_deinit(xp_shared_ids *table) {
    xp_shared_ids_tidy(table);
    free(table->slots);
    *table = (xp_shared_ids){0};
}
