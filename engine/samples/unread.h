#pragma once
// Counts what probes could not fetch, from the XP_UNREAD bits of their payloads.

#include "base/cursor.h"
#include "xperf/session.h"
#include "xperf/unread.h"

// Several threads may decode at once, and few samples have any of these bits.
static inline void xp_count_unread(xp_unread_counts *counts, const xp_sample *sample) {
    xp_cursor payload = xp_cursor_over(sample->raw, sample->raw_size, false);
    uint32_t bits =
        counts->at && xp_cursor_take(&payload, counts->at) ? xp_cursor_u32(&payload) : 0;
    if (!bits)
        return;
    __atomic_fetch_add(&counts->unread, __builtin_popcount(bits & XP_UNREAD_FIELDS),
                       __ATOMIC_RELAXED);
    __atomic_fetch_add(&counts->cut, (bits & XP_UNREAD_CUT) != 0, __ATOMIC_RELAXED);
    __atomic_fetch_add(&counts->jumps, (bits & XP_UNREAD_JUMP) != 0, __ATOMIC_RELAXED);
}
