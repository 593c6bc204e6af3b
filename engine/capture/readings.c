#include "capture/readings.h"

#include "capture/records.h"
#include "perfdata/decode.h"
#include "perfdata/format.h"

void xp_readings_add_counter(xp_readings *readings, const xp_recorded_counter *counter) {
    if (!(counter->sample_type & PERF_SAMPLE_READ))
        return;
    xp_recorded_counter *copy = xp_alloc(1, sizeof *copy);
    *copy = *counter;
    xp_map_ensure(&readings->counters, counter->id)->pointer = copy;
}

static uint64_t rewritten(xp_readings *readings, uint64_t key, uint64_t total, bool after_gap) {
    xp_map_entry *entry = xp_map_ensure(&readings->index, key);
    if (!entry->number) {
        *XP_APPEND(*readings) = (xp_last_reading){0};
        entry->number = readings->count;
    }
    xp_last_reading *last = &readings->items[entry->number - 1];
    if (!after_gap || last->gaps == readings->gaps)
        last->written += xp_read_growth(total, last->counted);
    last->counted = total;
    last->gaps = readings->gaps;
    return last->written;
}

void xp_readings_rewrite(xp_readings *readings, char *records, size_t size, bool after_gap) {
    readings->gaps += after_gap;
    for (size_t at = 0; readings->counters.count && at < size;) {
        struct perf_event_header *header = (void *)(records + at);
        uint64_t *body = (uint64_t *)(header + 1);
        at += header->size;
        const xp_map_entry *entry =
            header->type == PERF_RECORD_SAMPLE ? xp_map_find(&readings->counters, *body) : NULL;
        if (!entry)
            continue;
        const xp_recorded_counter *counter = entry->pointer;
        uint32_t tid = ((const xp_sample_start *)(body + 1))->tid;
        uint64_t *read = body + __builtin_popcountll(counter->sample_type & XP_FIXED_FIELDS);
        for (size_t i = 0; i < xp_read_count(counter->read_format, (uint8_t *)read); i++) {
            xp_read_value member = xp_read_member(counter->read_format, (uint8_t *)read, i);
            uint64_t key = xp_read_key(member.id, counter->inherited, tid);
            read[member.word] = rewritten(readings, key, member.value, after_gap);
        }
    }
}

void xp_readings_start_file(xp_readings *readings) {
    for (size_t i = 0; i < readings->count; i++)
        readings->items[i].written = 0;
}

void xp_readings_deinit(xp_readings *readings) {
    for (size_t i = 0; i < readings->counters.count; i++)
        free(readings->counters.items[i].pointer);
    xp_map_deinit(&readings->counters);
    xp_map_deinit(&readings->index);
    free(readings->items);
}
