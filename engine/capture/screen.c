#include "capture/screen.h"

#include <string.h>

#include "capture/records.h"
#include "capture/stand_ins.h"

// An entry's top bit says that it has been used since the last sweep.
static const uint64_t FRESH = (uint64_t)1 << 63;

// How a record other than a sample ends.
typedef struct record_end {
    uint32_t pid, tid;
    uint64_t time, cpu, id;
} record_end;

void xp_screen_deinit(xp_screen *screen) {
    xp_map_deinit(&screen->first_ids);
    xp_map_deinit(&screen->streams);
}

void xp_screen_add_counter(xp_screen *screen, const xp_recorded_counter *counter) {
    xp_map_ensure(&screen->first_ids, counter->id)->number = counter->first_id;
}

static const record_end *end_of(const struct perf_event_header *header) {
    return (const record_end *)((const char *)header + header->size) - 1;
}

// The first of a thread's counters to speak is the one that is heard.
static bool is_chosen_stream(xp_screen *screen, uint32_t tid, uint64_t *id) {
    const xp_map_entry *first = xp_map_find(&screen->first_ids, *id);
    if (!first)
        return true;
    xp_map_entry *stream = xp_map_ensure(&screen->streams, first->number << 22 ^ tid);
    if (stream->number && (stream->number & ~FRESH) != *id)
        return false;
    stream->number = *id | FRESH;
    *id = first->number;
    return true;
}

static bool passes(xp_screen *screen, struct perf_event_header *header) {
    uint64_t *words = (uint64_t *)header, *last = words + header->size / 8 - 1;
    if (header->type == PERF_RECORD_SAMPLE) {
        const xp_sample_start *sample = (const void *)&words[2];
        bool is_from_stand_in = header->misc & XP_MISC_FROM_STAND_IN;
        header->misc &= ~XP_MISC_FROM_STAND_IN;
        return is_from_stand_in || is_chosen_stream(screen, sample->tid, &words[1]);
    }
    if (header->type != PERF_RECORD_LOST)
        return is_chosen_stream(screen, end_of(header)->tid, last);
    const xp_map_entry *first = xp_map_find(&screen->first_ids, *last);
    words[1] = *last = first ? first->number : *last;
    return true;
}

size_t xp_screen_apply(xp_screen *screen, char *records, size_t size) {
    if (!screen->first_ids.count)
        return size;
    size_t kept = 0;
    for (size_t at = 0, length; at < size; at += length) {
        struct perf_event_header *header = (void *)(records + at);
        length = header->size;
        if (!passes(screen, header))
            continue;
        if (kept != at)
            memmove(records + kept, header, length);
        kept += length;
    }
    return kept;
}

void xp_screen_sweep(xp_screen *screen) {
    for (size_t i = screen->streams.count; i-- > 0;) {
        xp_map_entry *entry = &screen->streams.items[i];
        if (entry->number & FRESH)
            entry->number &= ~FRESH;
        else
            xp_map_remove(&screen->streams, entry->key);
    }
}
