// The file format's header: a table of sections, which lie before and after the records.
#include <inttypes.h>

#include "base/memory.h"
#include "perfdata/format.h"
#include "perfdata/header.h"

static xp_cursor cursor_over(const xp_header *header, const xp_block *block) {
    return xp_cursor_over(block ? block->bytes : NULL, block ? block->part.size : 0,
                          header->recording.swapped);
}

// Reads an offset and a size, and returns a cursor over that part of the file.
static xp_cursor read_section(const xp_header *header, xp_cursor *cursor) {
    uint64_t offset = xp_cursor_u64(cursor), size = xp_cursor_u64(cursor);
    bool in_tail = header->tail && offset >= header->tail->part.offset;
    xp_cursor around = cursor_over(header, in_tail ? header->tail : header->head);
    xp_cursor_take(&around, !size ? 0 : in_tail ? offset - header->tail->part.offset : offset);
    return xp_cursor_slice(&around, size);
}

static xp_error *read_events(xp_header *header, xp_cursor attrs, uint64_t entry_size,
                             uint64_t file_size) {
    if (attrs.overrun || entry_size <= sizeof(xp_file_section))
        return xp_error_new("the event table named at offset 24 is damaged or cut off");
    for (size_t id_bytes = 0; xp_cursor_left(&attrs) >= entry_size;) {
        xp_cursor attr = xp_cursor_slice(&attrs, entry_size - sizeof(xp_file_section));
        xp_cursor ids = read_section(header, &attrs);
        id_bytes += xp_cursor_left(&ids);
        xp_error *error = ids.overrun || id_bytes > file_size
                              ? xp_error_new("an event's ids lie outside the file's header")
                              : xp_header_add_event(header, attr, ids);
        if (error)
            return xp_error_wrap(error, "in the event table named at offset 24");
    }
    return NULL;
}

static void read_features(xp_header *header, xp_cursor bitmap, xp_cursor table) {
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
        xp_cursor section = read_section(header, &table);
        if (section.overrun || table.overrun)
            header->features_missing = true;
        else
            xp_header_use_feature(header, feature,
                                  (xp_bytes){section.at, xp_cursor_left(&section)});
    }
}

// `cursor` is just past the file's header.
static void read_early_features(xp_header *header, xp_cursor cursor) {
    if (xp_cursor_u64(&cursor) != XP_EARLY_FEATURES_MAGIC)
        return;
    // xperf keeps the data's size up to date, and its finished files always have features.
    header->unfinished |=
        !header->features_missing && !header->recording.features[XP_FEATURE_EVENT_DESC].bytes;
    xp_cursor bitmap = xp_cursor_slice(&cursor, 32);
    if (header->unfinished || header->features_missing)
        read_features(header, bitmap, cursor);
}

static xp_error *map_if_any(xp_input *input, uint64_t offset, uint64_t size, xp_block **block) {
    xp_file_part part = {input->part.fd, offset, size};
    return size ? xp_block_map(part, &input->held_bytes, block) : NULL;
}

// Finds where the records lie, and maps the rest.
static xp_error *map_surroundings(xp_header *header, xp_input *input) {
    xp_recording *recording = &header->recording;
    xp_input_need(input, sizeof(xp_file_header), UINT64_MAX);
    xp_cursor start =
        xp_cursor_over(input->span.at, input->span.end - input->span.at, recording->swapped);
    xp_cursor_take(&start, offsetof(xp_file_header, data));
    uint64_t offset = recording->data_offset = xp_cursor_u64(&start);
    uint64_t size = recording->data_size = xp_cursor_u64(&start);
    if (start.overrun || offset > input->part.size)
        return xp_error_new("it ends at offset %" PRIu64 ", inside its header", input->part.size);
    uint64_t left = input->part.size - offset;
    header->unfinished = size == 0;
    header->features_missing = size > left;
    xp_error *error = map_if_any(input, 0, offset, &header->head);
    if (!error && size && size <= left)
        error = map_if_any(input, offset + size, left - size, &header->tail);
    return error;
}

xp_error *xp_header_read_file(xp_header *header, xp_input *input) {
    enum { EVENT_TYPE_SIZE = 72 };
    xp_error *error = map_surroundings(header, input);
    if (error)
        return error;
    xp_cursor cursor = cursor_over(header, header->head);
    xp_cursor_u64(&cursor);
    uint64_t header_size = xp_cursor_u64(&cursor), entry_size = xp_cursor_u64(&cursor);
    xp_cursor attrs = read_section(header, &cursor);
    xp_cursor_take(&cursor, sizeof(xp_file_section));
    xp_cursor event_types = read_section(header, &cursor);
    xp_cursor bitmap = xp_cursor_slice(&cursor, header_size >= sizeof(xp_file_header) ? 32 : 0);
    if (cursor.overrun)
        return xp_error_new("the records named at offset 40 start inside its header");
    if ((error = read_events(header, attrs, entry_size, input->part.size)))
        return error;
    while (xp_cursor_left(&event_types) >= EVENT_TYPE_SIZE)
        xp_header_read_event_type(header, xp_cursor_slice(&event_types, EVENT_TYPE_SIZE));
    if (!header->unfinished && !header->features_missing)
        read_features(header, bitmap, cursor_over(header, header->tail));
    read_early_features(header, cursor);

    xp_file_part data = {input->part.fd, header->recording.data_offset,
                         header->recording.data_size};
    if (header->unfinished || data.size > input->part.size - data.offset)
        data.size = input->part.size - data.offset;
    xp_input_select(input, data);
    return NULL;
}
