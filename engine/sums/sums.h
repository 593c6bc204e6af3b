#pragma once
// The inside of xp_sums, which the interpreter and the reader of the kernel's maps both fill.

#include "base/arena.h"
#include "base/map.h"
#include "sums/open_spans.h"
#include "xperf/sums.h"

enum { XP_KNOWN_COMMS = 256 };

typedef struct xp_known_comm {
    const char *text;
    int64_t id;
} xp_known_comm;

struct xp_sums {
    xp_span_set *span_sets;
    xp_open_spans *open; // for each set
    xp_sum *sums;
    uint32_t span_set_count, sum_count;

    xp_map texts; // by id
    xp_arena text_bytes;
    xp_known_comm comms[XP_KNOWN_COMMS]; // by the session's string id

    bool follows_some;
    xp_map followed;
};

uint64_t xp_sums_intern(xp_sums *sums, const char *text, size_t length);

// A hist's form of a signed amount.
static inline xp_cell xp_signed_cell(int64_t amount) {
    return amount < 0 ? (xp_cell){.rest = (double)amount} : (xp_cell){.whole = amount};
}
