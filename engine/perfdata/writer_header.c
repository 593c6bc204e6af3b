// What comes before and after the records: events and feature sections, in a file and in a pipe.
#include "base/memory.h"
#include "perfdata/writer.h"

static void put32(xp_output *output, uint32_t value) {
    xp_put(output, &value, sizeof value);
}

static void put64(xp_output *output, uint64_t value) {
    xp_put(output, &value, sizeof value);
}

static size_t padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

static void put_padded(xp_output *output, const void *bytes, size_t size) {
    xp_output_write(output, bytes, size);
    xp_put_repeated(output, 0, padded(size) - size);
}

void xp_writer_add_event(xp_writer *writer, const xp_attr *attr, const char *name,
                         const uint64_t *ids, size_t id_count) {
    uint64_t *copy = memcpy(xp_alloc(id_count + 1, sizeof *ids), ids, id_count * sizeof *ids);
    *XP_APPEND(writer->events) = (xp_written_event){*attr, xp_strdup(name), copy, id_count};
}

static xp_output *reset_feature(xp_writer *writer, unsigned feature) {
    xp_output *section = &writer->features[feature % XP_FEATURE_COUNT];
    xp_output_deinit(section);
    xp_output_room(section, 0);
    return section;
}

void xp_writer_set_feature(xp_writer *writer, unsigned feature, const void *bytes, size_t size) {
    xp_output_write(reset_feature(writer, feature), bytes, size);
}

void xp_writer_add_build_id(xp_writer *writer, const char *path, const xp_build_id *id,
                            bool in_kernel) {
    struct {
        struct perf_event_header header;
        int32_t pid;
        uint8_t id[XP_BUILD_ID_FIELD];
        char path[4096 + 4];
    } entry = {.pid = -1};
    size_t length = strlen(path);
    if (!id->size || length >= sizeof entry.path)
        return;
    memcpy(entry.id, id->bytes, id->size);
    entry.id[sizeof id->bytes] = id->size;
    memcpy(entry.path, path, length + 1);
    entry.header = (struct perf_event_header){
        XP_RECORD_BUILD_ID,
        XP_MISC_BUILD_ID_SIZE | (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
        padded(sizeof entry - sizeof entry.path + length + 1)};
    xp_intern(&writer->build_ids, &entry, entry.header.size);
}

static void put_build_ids(const xp_writer *writer, xp_output *output) {
    for (size_t i = 0; i < writer->build_ids.count; i++)
        xp_put(output, writer->build_ids.items[i].bytes, writer->build_ids.items[i].size);
}

// All attrs have one size, the smallest that fits: perf refuses sizes newer than itself.
static uint32_t size_attrs(xp_writer *writer) {
    uint32_t size = PERF_ATTR_SIZE_VER0;
    for (size_t i = 0; i < writer->events.count; i++) {
        uint32_t needed = xp_attr_size(&writer->events.items[i].attr);
        size = needed > size ? needed : size;
    }
    for (size_t i = 0; i < writer->events.count; i++)
        writer->events.items[i].attr.size = size;
    return size;
}

// One id is enough to say which event a name belongs to.
static void describe_events(xp_writer *writer) {
    xp_output *section = reset_feature(writer, XP_FEATURE_EVENT_DESC);
    put32(section, writer->events.count);
    put32(section, size_attrs(writer));
    for (size_t i = 0; i < writer->events.count; i++) {
        const xp_written_event *event = &writer->events.items[i];
        size_t id_count = writer->pipe && event->id_count ? 1 : event->id_count;
        xp_put(section, &event->attr, event->attr.size);
        put32(section, id_count);
        put32(section, padded(strlen(event->name) + 1));
        put_padded(section, event->name, strlen(event->name) + 1);
        xp_put(section, event->ids, id_count * sizeof *event->ids);
    }
}

static uint64_t position_of(const xp_writer *writer) {
    return writer->written + writer->pending.size;
}

// Brings the header's bitmap up to date, and returns the number of sections.
static size_t mark_features(xp_writer *writer) {
    if (writer->build_ids.count)
        put_build_ids(writer, reset_feature(writer, XP_FEATURE_BUILD_ID));
    size_t count = 0;
    for (unsigned i = 0; i < XP_FEATURE_COUNT; i++) {
        uint64_t present = writer->features[i].bytes != NULL;
        writer->header.features[i / 64] |= present << i % 64;
        count += present;
    }
    return count;
}

static void put_features(xp_writer *writer, size_t count) {
    uint64_t offset = position_of(writer) + count * sizeof(xp_file_section);
    for (unsigned i = 0; i < XP_FEATURE_COUNT; i++) {
        if (writer->features[i].bytes) {
            put64(&writer->pending, offset);
            put64(&writer->pending, writer->features[i].size);
            offset += padded(writer->features[i].size);
        }
    }
    for (unsigned i = 0; i < XP_FEATURE_COUNT; i++)
        put_padded(&writer->pending, writer->features[i].bytes, writer->features[i].size);
}

void xp_writer_put_file_start(xp_writer *writer) {
    xp_output *output = &writer->pending;
    xp_file_header *header = &writer->header;
    describe_events(writer);
    size_t feature_count = mark_features(writer);
    xp_put_repeated(output, 0, sizeof *header);
    put64(output, XP_EARLY_FEATURES_MAGIC);
    xp_put(output, header->features, sizeof header->features);
    put_features(writer, feature_count);

    uint64_t ids_offset = output->size;
    for (size_t i = 0; i < writer->events.count; i++)
        xp_put(output, writer->events.items[i].ids, writer->events.items[i].id_count * 8);
    *header = (xp_file_header){.magic = XP_FILE_MAGIC,
                               .size = sizeof *header,
                               .attr_size = size_attrs(writer) + sizeof(xp_file_section),
                               .attrs.offset = output->size};
    for (size_t i = 0; i < writer->events.count; i++) {
        const xp_written_event *event = &writer->events.items[i];
        xp_put(output, &event->attr, event->attr.size);
        put64(output, ids_offset);
        put64(output, event->id_count * 8);
        ids_offset += event->id_count * 8;
    }
    header->attrs.size = output->size - header->attrs.offset;
    header->data.offset = output->size;
    memcpy(output->bytes, header, sizeof *header);
}

void xp_writer_put_file_end(xp_writer *writer) {
    writer->header.data.size = position_of(writer) - writer->header.data.offset;
    put_features(writer, mark_features(writer));
}

// A record of two parts; false if it would be too large.
static bool put_pair(xp_writer *writer, uint32_t type, const void *first, size_t first_size,
                     const void *second, size_t second_size) {
    size_t size = sizeof(struct perf_event_header) + first_size + padded(second_size);
    if (size > XP_MAX_RECORD_SIZE)
        return false;
    xp_put(&writer->pending, &(struct perf_event_header){type, 0, size},
           sizeof(struct perf_event_header));
    xp_put(&writer->pending, first, first_size);
    put_padded(&writer->pending, second, second_size);
    return true;
}

static void put_pipe_features(xp_writer *writer) {
    // A section too large for a record is left out; of those, readers need only the event names.
    for (uint64_t i = XP_FEATURE_HOSTNAME; i < XP_FEATURE_COUNT; i++)
        if (writer->features[i].bytes)
            put_pair(writer, XP_RECORD_FEATURE, &i, sizeof i, writer->features[i].bytes,
                     writer->features[i].size);
    const xp_output *formats = &writer->features[XP_FEATURE_TRACING_DATA];
    if (formats->bytes) {
        uint32_t size[2] = {padded(formats->size)};
        put_pair(writer, XP_RECORD_TRACING_DATA, size, sizeof size, NULL, 0);
        put_padded(&writer->pending, formats->bytes, formats->size);
    }
}

xp_error *xp_writer_put_pipe_start(xp_writer *writer) {
    describe_events(writer);
    put64(&writer->pending, XP_FILE_MAGIC);
    put64(&writer->pending, XP_PIPE_HEADER_SIZE);
    for (size_t i = 0; i < writer->events.count; i++) {
        const xp_written_event *event = &writer->events.items[i];
        if (!put_pair(writer, XP_RECORD_ATTR, &event->attr, event->attr.size, event->ids,
                      event->id_count * 8))
            return xp_error_new("%s has %zu counters, more than perf's pipe format holds; write "
                                "to a file, or choose fewer threads or CPUs",
                                event->name, event->id_count);
    }
    put_pipe_features(writer);
    for (size_t i = 0; i < writer->events.count; i++) {
        const xp_written_event *event = &writer->events.items[i];
        uint64_t update[] = {XP_EVENT_UPDATE_NAME, event->ids[0]};
        if (event->id_count)
            put_pair(writer, XP_RECORD_EVENT_UPDATE, update, sizeof update, event->name,
                     strlen(event->name) + 1);
    }
    put_build_ids(writer, &writer->pending);
    return NULL;
}
