// A hash table of open spans, kept dense.
#include "sums/open_spans.h"

#include <string.h>

#include "base/memory.h"

static inline uint64_t hash_of(const xp_open_spans *open, const uint64_t *keys) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < open->set->key_count; i++)
        hash = xp_hash_mix(hash, keys[i]);
    return hash;
}

uint64_t *xp_open_spans_find(const xp_open_spans *open, const uint64_t *keys) {
    uint32_t position;
    for (xp_probe probe = xp_index_probe(&open->index, hash_of(open, keys));
         xp_probe_next(&probe, &position);) {
        uint64_t *span = xp_open_span_at(open, position), difference = 0;
        for (uint32_t i = 0; i < open->set->key_count; i++)
            difference |= span[i] ^ keys[i];
        if (!difference)
            return span;
    }
    return NULL;
}

void xp_open_spans_remove(xp_open_spans *open, uint64_t *span) {
    size_t words = xp_span_words(open->set);
    uint64_t *last = xp_open_span_at(open, --open->count);
    uint32_t position = span == last ? open->count : (span - open->words) / words;
    xp_index_remove(&open->index, hash_of(open, span), position);
    if (span == last)
        return;
    uint64_t hash = hash_of(open, last);
    xp_index_remove(&open->index, hash, open->count);
    xp_index_insert(&open->index, hash, position);
    memcpy(span, last, words * sizeof *span);
}

static int compare_times(const void *left, const void *right) {
    return XP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t xp_start_of_newer_half(uint64_t *times, size_t count) {
    qsort(times, count, sizeof *times, compare_times);
    return times[(count - 1) / 2] + 1;
}

// Dropping many at once keeps the cost for each span constant.
static void evict_older_half(xp_open_spans *open) {
    uint32_t time_at = open->set->key_count;
    XP_AUTOFREE uint64_t *times = xp_alloc(open->count, sizeof *times);
    for (size_t i = 0; i < open->count; i++)
        times[i] = xp_open_span_at(open, i)[time_at];
    uint64_t earliest_kept = xp_start_of_newer_half(times, open->count);
    for (size_t i = open->count; i-- > 0;) {
        uint64_t *span = xp_open_span_at(open, i);
        if (span[time_at] < earliest_kept) {
            xp_open_spans_remove(open, span);
            open->set->counts.evicted++;
        }
    }
}

void xp_open_spans_add(xp_open_spans *open, const uint64_t *span) {
    if (open->count >= open->set->limit)
        evict_older_half(open);
    size_t words = xp_span_words(open->set);
    open->words = xp_reserve(open->words, &open->capacity, open->count + 1, words * sizeof *span);
    uint64_t *added = xp_open_span_at(open, open->count);
    for (size_t i = 0; i < words; i++)
        added[i] = span[i];
    xp_index_insert(&open->index, hash_of(open, span), open->count++);
}

void xp_open_spans_clear(xp_open_spans *open) {
    free(open->words);
    xp_index_deinit(&open->index);
    *open = (xp_open_spans){.set = open->set};
}
