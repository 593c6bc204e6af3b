#pragma once
// The open spans of one set. Each is a run of words: its keys, when it started, and its kept
// values.

#include "base/index.h"
#include "xperf/sums.h"

typedef struct xp_open_spans {
    xp_span_set *set;
    uint64_t *words;
    size_t count, capacity;
    xp_index index;
} xp_open_spans;

static inline size_t xp_span_words(const xp_span_set *set) {
    return set->key_count + 1 + set->kept_count;
}

static inline uint64_t *xp_open_span_at(const xp_open_spans *open, size_t position) {
    return open->words + position * xp_span_words(open->set);
}

// NULL if none has these keys. It lasts until the next change.
uint64_t *xp_open_spans_find(const xp_open_spans *open, const uint64_t *keys);
// None may have its keys. At the set's limit, the older half is evicted first.
void xp_open_spans_add(xp_open_spans *open, const uint64_t *span);
void xp_open_spans_remove(xp_open_spans *open, uint64_t *span);
void xp_open_spans_clear(xp_open_spans *open);
// The time from which on no more than half of `count` spans started. Reorders `times`.
uint64_t xp_start_of_newer_half(uint64_t *times, size_t count);
