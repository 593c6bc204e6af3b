#include "capture/sample_layouts.h"

#include "capture/records.h"

uint32_t xp_sample_layouts_add(xp_sample_layouts *layouts, const xp_unwound_event *event) {
    const xp_attr *attr = &event->attr;
    xp_recorded_event fields = {.sample_type = attr->sample_type,
                                .read_format = attr->read_format,
                                .branch_sample_type = attr->branch_sample_type,
                                .user_regs_mask = attr->sample_regs_user,
                                .intr_regs_mask = attr->sample_regs_intr};
    uint32_t number = layouts->count;
    *XP_APPEND(*layouts) = (xp_sample_layout){*event, fields, number};
    return number;
}

void xp_sample_layouts_deinit(xp_sample_layouts *layouts) {
    free(layouts->items);
    xp_map_deinit(&layouts->events);
    xp_map_deinit(&layouts->written_ids);
}

const xp_sample_layout *xp_layout_by_id(const xp_sample_layouts *layouts, uint64_t id) {
    const xp_map_entry *event = xp_map_find(&layouts->events, id);
    return &layouts->items[event ? event->number : 0];
}

const xp_sample_layout *xp_layout_of(const xp_sample_layouts *layouts, const void *record,
                                     bool of_twin) {
    const uint8_t *bytes = record;
    if (!layouts->identified)
        return &layouts->items[of_twin];
    size_t id_at = xp_record_type(bytes) == PERF_RECORD_SAMPLE ? 8 : xp_record_size(bytes) - 8;
    return xp_layout_by_id(layouts, xp_load64(bytes + id_at));
}

static const xp_sample_start *start_of(const xp_sample_layout *layout, const uint8_t *sample) {
    return (const void *)(sample + (layout->fields.sample_type & PERF_SAMPLE_IDENTIFIER ? 16 : 8));
}

uint64_t xp_time_of_record(const xp_sample_layout *layout, const void *record) {
    const uint8_t *bytes = record;
    if (xp_record_type(bytes) == PERF_RECORD_SAMPLE)
        return start_of(layout, bytes)->time;
    // The thread comes first, and then the time.
    size_t id_words = __builtin_popcountll(layout->fields.sample_type & XP_SAMPLE_ID_FIELDS);
    return xp_load64(bytes + xp_record_size(bytes) - 8 * (id_words - 1));
}

xp_sample_task xp_task_of_sample(const xp_sample_layout *layout, const void *record) {
    const xp_sample_start *start = start_of(layout, record);
    return (xp_sample_task){(int32_t)start->pid, (int32_t)start->tid};
}

xp_sample xp_decode_sample(const xp_sample_layout *layout, const void *record) {
    const struct perf_event_header *header = record;
    const xp_sample_start *start = start_of(layout, record);
    xp_sample sample = {.record = record,
                        .type = header->type,
                        .misc = header->misc,
                        .size = header->size,
                        .pid = (int32_t)start->pid,
                        .tid = (int32_t)start->tid,
                        .time = start->time,
                        .ip = start->ip};
    size_t fixed_words = __builtin_popcountll(layout->fields.sample_type & XP_FIXED_FIELDS);
    xp_decode_varying(&layout->fields, sizeof *header + 8 * fixed_words, &sample);
    return sample;
}
