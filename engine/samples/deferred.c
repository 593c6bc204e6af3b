#include "samples/deferred.h"

#include "base/parallel.h"
#include "perfdata/decode.h"
#include "perfdata/format.h"

enum { RECORD_WORDS = UINT16_MAX / 8 };

void xp_deferred_add(xp_deferred_chains *deferred, const uint8_t *record) {
    xp_cursor body = xp_record_body(record);
    uint64_t cookie = xp_cursor_u64(&body), count = xp_cursor_u64(&body);
    const uint8_t *addresses = xp_cursor_array(&body, count, 8);
    if (body.overrun)
        return;
    XP_HOLD(&deferred->lock);
    xp_map_ensure(&deferred->by_cookie, cookie)->number =
        xp_intern(&deferred->chains, addresses, 8 * count);
}

void xp_deferred_join(xp_deferred_chains *deferred, xp_sample *sample) {
    size_t kept = sample->chain_count - 2;
    if (sample->chain_count < 2 || xp_load64(sample->chain + 8 * kept) != XP_CONTEXT_USER_DEFERRED)
        return;
    XP_HOLD(&deferred->lock);
    const xp_map_entry *entry =
        xp_map_find(&deferred->by_cookie, xp_load64(sample->chain + 8 * kept + 8));
    sample->chain_count = kept;
    if (!entry)
        return;
    xp_interned user = deferred->chains.items[entry->number];
    uint64_t whole[2 * RECORD_WORDS];
    memcpy(whole, sample->chain, 8 * kept);
    whole[kept] = PERF_CONTEXT_USER;
    memcpy(whole + kept + 1, user.bytes, user.size);
    sample->chain_count += 1 + user.size / 8;
    uint32_t id = xp_intern(&deferred->chains, whole, 8 * (size_t)sample->chain_count);
    sample->chain = (const uint8_t *)deferred->chains.items[id].bytes;
}

void xp_deferred_deinit(xp_deferred_chains *deferred) {
    xp_map_deinit(&deferred->by_cookie);
    xp_interner_deinit(&deferred->chains);
}
