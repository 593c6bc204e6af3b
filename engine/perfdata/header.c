#include "perfdata/header.h"

#include "base/memory.h"
#include "perfdata/format.h"
#include "perfdata/swap_fields.h"

enum { PADDED_ATTR_SIZE = 256, MAX_EVENTS = 1 << 16 };

// The offset of a word that may be absent, from `*end`, which it moves on.
static uint8_t next_word(uint8_t *end, bool present) {
    *end += 8 * present;
    return present ? *end - 8 : 0;
}

static xp_field_offsets offsets_of(const xp_recorded_event *event) {
    uint64_t type = event->sample_type;
    xp_field_offsets at = {.fixed_size = 8, .shape = (uint32_t)type | 1U << 31};
    uint8_t identifier = next_word(&at.fixed_size, type & PERF_SAMPLE_IDENTIFIER);
    at.ip = next_word(&at.fixed_size, type & PERF_SAMPLE_IP);
    at.task = next_word(&at.fixed_size, type & PERF_SAMPLE_TID);
    at.sample_time = next_word(&at.fixed_size, type & PERF_SAMPLE_TIME);
    at.addr = next_word(&at.fixed_size, type & PERF_SAMPLE_ADDR);
    uint8_t id = next_word(&at.fixed_size, type & PERF_SAMPLE_ID);
    at.sample_id = identifier ? identifier : id;
    next_word(&at.fixed_size, type & PERF_SAMPLE_STREAM_ID);
    at.cpu = next_word(&at.fixed_size, type & PERF_SAMPLE_CPU);
    at.period = next_word(&at.fixed_size, type & PERF_SAMPLE_PERIOD);
    if (event->sample_id_all) {
        at.other_size = 8 * __builtin_popcountll(type & XP_SAMPLE_ID_FIELDS);
        uint8_t from_time = at.other_size - 8 * !!at.task;
        at.other_time = at.sample_time ? from_time : 0;
        at.other_id = identifier ? 8 : id ? from_time - 8 * !!at.sample_time : 0;
    }
    return at;
}

static xp_recorded_event describe(const struct perf_event_attr *attr) {
    return (xp_recorded_event){
        .type = attr->type,
        .config = attr->config,
        .sample_type = attr->sample_type,
        .read_format = attr->read_format,
        .branch_sample_type = attr->branch_sample_type,
        .period = attr->sample_period,
        .user_regs_mask = attr->sample_regs_user,
        .intr_regs_mask = attr->sample_regs_intr,
        .user_stack_size = attr->sample_stack_user,
        .frequency = attr->freq,
        .inherit = attr->inherit,
        .enable_on_exec = attr->enable_on_exec,
        .context_switch = attr->context_switch,
        .sample_id_all = attr->sample_id_all,
        .exclude_user = attr->exclude_user,
        .exclude_kernel = attr->exclude_kernel,
        .exclude_hv = attr->exclude_hv,
        .exclude_host = attr->exclude_host,
        .exclude_guest = attr->exclude_guest,
        .precise = attr->precise_ip,
    };
}

xp_error *xp_header_add_event(xp_header *header, xp_cursor stored, xp_cursor ids) {
    xp_recording *recording = &header->recording;
    size_t size = xp_cursor_left(&stored), index = recording->event_count;
    if (size < PERF_ATTR_SIZE_VER0)
        return xp_error_new("an event description of %zu bytes is too short", size);
    if (index == MAX_EVENTS)
        return xp_error_new("it has more than the limit of %d events", MAX_EVENTS);
    uint8_t *attr = xp_arena_alloc(&header->arena, PADDED_ATTR_SIZE);
    size = size < PADDED_ATTR_SIZE ? size : PADDED_ATTR_SIZE;
    // Only an empty cursor is at NULL, and the analyser does not see that its size is then 0.
    memcpy(attr, stored.at, size); // NOLINT(clang-analyzer-core.NonNullParamChecker)
    if (recording->swapped)
        xp_swap_attr(attr);

    xp_recorded_event event = describe((const struct perf_event_attr *)attr);
    event.attr = (xp_bytes){attr, size};
    event.leader = index;
    event.id_count = xp_cursor_left(&ids) / 8;
    uint64_t *copied = xp_arena_alloc(&header->arena, event.id_count * 8);
    for (size_t i = 0; i < event.id_count; i++) {
        copied[i] = xp_cursor_u64(&ids);
        xp_map_ensure(&header->event_by_id, copied[i])->number = index;
    }
    event.ids = copied;

    if (index == header->event_capacity) {
        recording->events =
            xp_reserve(recording->events, &header->event_capacity, index + 1, sizeof event);
        header->offsets =
            xp_resize(header->offsets, header->event_capacity, sizeof *header->offsets);
    }
    recording->events[index] = event;
    header->offsets[index] = offsets_of(&event);
    header->times_align = (index == 0 || header->times_align) &&
                          header->offsets[index].sample_time == header->offsets->sample_time &&
                          header->offsets[index].other_time == header->offsets->other_time;
    uint64_t flags = xp_load64(attr + offsetof(struct perf_event_attr, read_format) + 8);
    header->defers_chains |= flags >> XP_ATTR_DEFER_CALLCHAIN_BIT & 1;
    recording->event_count++;
    return NULL;
}

// Text that fills the cursor or ends at a NUL.
static const char *copy_text(xp_header *header, xp_cursor text) {
    size_t size = xp_cursor_left(&text);
    size = size ? strnlen((const char *)text.at, size) : 0;
    return size ? xp_arena_copy(&header->arena, text.at, size) : NULL;
}

static const char *read_sized_text(xp_header *header, xp_cursor *cursor) {
    return copy_text(header, xp_cursor_slice(cursor, xp_cursor_u32(cursor)));
}

static xp_recorded_event *event_with_id(xp_header *header, uint64_t id) {
    const xp_map_entry *entry = xp_map_find(&header->event_by_id, id);
    return entry ? &header->recording.events[entry->number] : NULL;
}

static void read_event_names(xp_header *header, xp_cursor *cursor) {
    uint32_t count = xp_cursor_u32(cursor), attr_size = xp_cursor_u32(cursor);
    for (uint32_t i = 0; i < count && !cursor->overrun; i++) {
        xp_cursor_take(cursor, attr_size);
        uint64_t id_count = xp_cursor_u32(cursor);
        const char *name = read_sized_text(header, cursor);
        xp_cursor ids = xp_cursor_slice(cursor, id_count * 8);
        xp_recorded_event *event = event_with_id(header, xp_cursor_u64(&ids));
        if (!event && i < header->recording.event_count)
            event = &header->recording.events[i];
        if (event && name)
            event->name = name;
    }
}

static void read_groups(xp_header *header, xp_cursor *cursor) {
    xp_recording *recording = &header->recording;
    size_t free_from = 0;
    for (uint32_t count = xp_cursor_u32(cursor); count > 0 && !cursor->overrun; count--) {
        const char *name = read_sized_text(header, cursor);
        size_t leader = xp_cursor_u32(cursor), members = xp_cursor_u32(cursor);
        if (leader < free_from || !members || leader + members > recording->event_count)
            return;
        if (name && strcmp(name, "{anon_group}") != 0)
            recording->events[leader].group_name = name;
        for (free_from = leader; free_from < leader + members; free_from++)
            recording->events[free_from].leader = leader;
    }
}

void xp_header_use_feature(xp_header *header, uint64_t feature, xp_bytes section) {
    xp_recording *recording = &header->recording;
    recording->features[feature] = section;
    xp_cursor cursor = xp_cursor_over(section.bytes, section.size, recording->swapped);
    if (feature == XP_FEATURE_HOSTNAME)
        recording->hostname = read_sized_text(header, &cursor);
    else if (feature == XP_FEATURE_OSRELEASE)
        recording->kernel_release = read_sized_text(header, &cursor);
    else if (feature == XP_FEATURE_ARCH)
        recording->arch = read_sized_text(header, &cursor);
    else if (feature == XP_FEATURE_EVENT_DESC)
        read_event_names(header, &cursor);
    else if (feature == XP_FEATURE_GROUP_DESC)
        read_groups(header, &cursor);
}

void xp_header_copy_feature(xp_header *header, uint64_t feature, xp_bytes section) {
    if (feature >= XP_FEATURE_COUNT)
        return;
    section.bytes = (uint8_t *)xp_arena_copy(&header->arena, section.bytes, section.size);
    xp_header_use_feature(header, feature, section);
}

void xp_header_read_event_type(xp_header *header, xp_cursor entry) {
    uint64_t config = xp_cursor_u64(&entry);
    for (size_t i = 0; i < header->recording.event_count; i++) {
        xp_recorded_event *event = &header->recording.events[i];
        if (!event->name && event->type == PERF_TYPE_TRACEPOINT && event->config == config)
            event->name = copy_text(header, entry);
    }
}

xp_error *xp_header_read_record(xp_header *header, uint32_t type, xp_cursor body) {
    if (type == XP_RECORD_ATTR) {
        xp_cursor peek = body;
        xp_cursor_u32(&peek);
        uint32_t size = xp_cursor_u32(&peek);
        xp_cursor attr = xp_cursor_slice(&body, size ? size : PERF_ATTR_SIZE_VER0);
        return xp_header_add_event(header, attr, body);
    }
    if (type == XP_RECORD_EVENT_TYPE) {
        xp_header_read_event_type(header, body);
    } else if (type == XP_RECORD_FEATURE) {
        uint64_t feature = xp_cursor_u64(&body);
        xp_header_copy_feature(header, feature, (xp_bytes){body.at, xp_cursor_left(&body)});
    } else if (type == XP_RECORD_EVENT_UPDATE && xp_cursor_u64(&body) == XP_EVENT_UPDATE_NAME) {
        xp_recorded_event *event = event_with_id(header, xp_cursor_u64(&body));
        if (event)
            event->name = copy_text(header, body);
    }
    return NULL;
}

void xp_header_deinit(xp_header *header) {
    xp_block_release(header->head);
    xp_block_release(header->tail);
    free(header->recording.events);
    free(header->offsets);
    xp_map_deinit(&header->event_by_id);
    xp_arena_deinit(&header->arena);
}
