#include "perfdata/header.h"

#include "base/memory.h"
#include "perfdata/format.h"
#include "perfdata/swap.h"

enum { PADDED_ATTR_SIZE = 256, MAX_EVENTS = 1 << 16, EVENT_UPDATE_NAME = 2 };

static uint16_t bytes_of(uint64_t sample_type, uint64_t fields) {
    return 8 * __builtin_popcountll(sample_type & fields);
}

static xp_field_offsets offsets_of(const xp_recorded_event *event) {
    uint64_t type = event->sample_type;
    uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    uint64_t from_id =
        PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    xp_field_offsets offsets = {0};
    if (type & PERF_SAMPLE_TIME) {
        offsets.sample_time = 8 + bytes_of(type, before_time);
        offsets.other_time = 8 + bytes_of(type, from_id);
    }
    if (type & PERF_SAMPLE_IDENTIFIER) {
        offsets.sample_id = offsets.other_id = 8;
    } else if (type & PERF_SAMPLE_ID) {
        offsets.sample_id = 8 + bytes_of(type, before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
        offsets.other_id = bytes_of(type, from_id);
    }
    if (event->sample_id_all)
        offsets.other_size = bytes_of(type, XP_SAMPLE_ID_FIELDS);
    else
        offsets.other_id = offsets.other_time = 0;
    return offsets;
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

static xp_error *add_event(xp_header *header, xp_cursor stored, xp_cursor ids) {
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

static void use_feature(xp_header *header, uint64_t feature, xp_bytes section) {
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

void xp_header_set_feature(xp_header *header, uint64_t feature, xp_bytes section) {
    if (feature >= XP_FEATURE_COUNT)
        return;
    section.bytes = (uint8_t *)xp_arena_copy(&header->arena, section.bytes, section.size);
    use_feature(header, feature, section);
}

// Old files name events by their config alone.
static void read_event_type(xp_header *header, xp_cursor entry) {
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
        return add_event(header, attr, body);
    }
    if (type == XP_RECORD_EVENT_TYPE) {
        read_event_type(header, body);
    } else if (type == XP_RECORD_FEATURE) {
        uint64_t feature = xp_cursor_u64(&body);
        xp_header_set_feature(header, feature, (xp_bytes){body.at, xp_cursor_left(&body)});
    } else if (type == XP_RECORD_EVENT_UPDATE && xp_cursor_u64(&body) == EVENT_UPDATE_NAME) {
        xp_recorded_event *event = event_with_id(header, xp_cursor_u64(&body));
        if (event)
            event->name = copy_text(header, body);
    }
    return NULL;
}

// Reads an offset and a size, and returns a cursor over that part of the file.
static xp_cursor read_section(xp_cursor *cursor, xp_bytes file) {
    xp_cursor whole = xp_cursor_over(file.bytes, file.size, cursor->swap);
    xp_cursor_take(&whole, xp_cursor_u64(cursor));
    return xp_cursor_slice(&whole, xp_cursor_u64(cursor));
}

static xp_error *read_events(xp_header *header, xp_cursor attrs, uint64_t entry_size,
                             xp_bytes file) {
    if (attrs.overrun || entry_size <= sizeof(xp_file_section))
        return xp_error_new("the event table named at offset 24 is damaged or cut off");
    for (size_t id_bytes = 0; xp_cursor_left(&attrs) >= entry_size;) {
        size_t offset = attrs.at - file.bytes;
        xp_cursor attr = xp_cursor_slice(&attrs, entry_size - sizeof(xp_file_section));
        xp_cursor ids = read_section(&attrs, file);
        id_bytes += xp_cursor_left(&ids);
        xp_error *error = ids.overrun || id_bytes > file.size
                              ? xp_error_new("an event's ids lie outside the file")
                              : add_event(header, attr, ids);
        if (error)
            return xp_error_wrap(error, "at offset %zu", offset);
    }
    return NULL;
}

static void read_features(xp_header *header, xp_cursor bitmap, xp_cursor table, xp_bytes file) {
    uint64_t words[4];
    for (size_t i = 0; i < XP_LENGTH(words); i++)
        words[i] = xp_cursor_u64(&bitmap);
    // A 32-bit big-endian writer stores 32-bit words, which shows in the low half being empty.
    if (header->recording.swapped && !(uint32_t)words[0])
        for (size_t i = 0; i < XP_LENGTH(words); i++)
            words[i] = words[i] << 32 | words[i] >> 32;
    for (unsigned feature = 0; feature < XP_FEATURE_COUNT; feature++) {
        if (!(words[feature / 64] >> feature % 64 & 1))
            continue;
        xp_cursor section = read_section(&table, file);
        if (section.overrun || table.overrun)
            header->features_missing = true;
        else
            use_feature(header, feature, (xp_bytes){section.at, xp_cursor_left(&section)});
    }
}

// `cursor` is just past the file's header.
static void read_early_features(xp_header *header, xp_cursor cursor, xp_bytes file) {
    if (xp_cursor_u64(&cursor) != XP_EARLY_FEATURES_MAGIC)
        return;
    // xperf keeps the data's size up to date, and its finished files always have features.
    header->unfinished |=
        !header->features_missing && !header->recording.features[XP_FEATURE_EVENT_DESC].bytes;
    xp_cursor bitmap = xp_cursor_slice(&cursor, 32);
    if (header->unfinished || header->features_missing)
        read_features(header, bitmap, cursor, file);
}

xp_error *xp_header_read_file(xp_header *header, xp_bytes file, xp_bytes *data) {
    enum { EVENT_TYPE_SIZE = 72 };
    xp_recording *recording = &header->recording;
    xp_cursor cursor = xp_cursor_over(file.bytes, file.size, recording->swapped);
    xp_cursor_u64(&cursor);
    uint64_t header_size = xp_cursor_u64(&cursor), entry_size = xp_cursor_u64(&cursor);
    xp_cursor attrs = read_section(&cursor, file);
    uint64_t offset = recording->data_offset = xp_cursor_u64(&cursor);
    uint64_t size = recording->data_size = xp_cursor_u64(&cursor);
    xp_cursor event_types = read_section(&cursor, file);
    xp_cursor bitmap = xp_cursor_slice(&cursor, header_size >= sizeof(xp_file_header) ? 32 : 0);
    if (cursor.overrun || offset > file.size)
        return xp_error_new("it ends at offset %zu, inside its header", file.size);
    xp_error *error = read_events(header, attrs, entry_size, file);
    if (error)
        return error;
    while (xp_cursor_left(&event_types) >= EVENT_TYPE_SIZE)
        read_event_type(header, xp_cursor_slice(&event_types, EVENT_TYPE_SIZE));

    size_t left = file.size - offset;
    header->unfinished = size == 0;
    header->features_missing = size > left;
    *data = (xp_bytes){file.bytes + offset, size == 0 || size > left ? left : size};
    if (size && size <= left)
        read_features(header, bitmap, xp_cursor_over(data->bytes + size, left - size, cursor.swap),
                      file);
    read_early_features(header, cursor, file);
    if (header->unfinished)
        data->size = left;
    return NULL;
}

void xp_header_deinit(xp_header *header) {
    free(header->recording.events);
    free(header->offsets);
    xp_map_deinit(&header->event_by_id);
    xp_arena_deinit(&header->arena);
}
