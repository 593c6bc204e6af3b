#include <string.h>

#include "symbols/build_id.h"
#include "symbols/jit_file.h"
#include "symbols/stored.h"
#include "symbols/unwind_rule.h"

static bool next_chunk(xp_cursor *chunks, uint32_t *tag, xp_cursor *body) {
    *tag = xp_cursor_u32(chunks);
    *body = xp_cursor_slice(chunks, xp_cursor_u32(chunks));
    return !chunks->overrun;
}

static xp_dso_identity take_identity(xp_cursor *body) {
    xp_dso_identity identity = {.kind = xp_cursor_u32(body)};
    identity.device = xp_cursor_u64(body);
    identity.inode = xp_cursor_u64(body);
    uint8_t size = xp_cursor_u8(body);
    const void *id = xp_cursor_take(body, size);
    if (id)
        identity.build_id = xp_build_id_from(id, size);
    identity.path = xp_cursor_string(body);
    identity.version = xp_cursor_u32(body); // 0 where the chunk ends before it
    return identity;
}

void xp_symbols_restore(xp_symbols *symbols, int fd, uint64_t unfinished_from) {
    symbols->stored_size = unfinished_from
                               ? xp_stored_unpack_early(fd, unfinished_from, &symbols->stored)
                               : xp_stored_unpack(fd, &symbols->stored);
    if (!symbols->stored_size)
        return;
    xp_cursor chunks = xp_stored_cursor(symbols->stored, symbols->stored_size), body;
    uint32_t tag;
    for (size_t at = 0; next_chunk(&chunks, &tag, &body); at = chunks.at - symbols->stored)
        if (tag == XP_CHUNK_OBJECT) {
            xp_dso_identity identity = take_identity(&body);
            xp_index_insert(&symbols->stored_index, xp_hash_identity(&identity), at);
        }
}

// The state of reading one part of an object.
typedef struct part_reader {
    xp_object *object;
    xp_stored_part part;
    uint64_t last_use;
    struct { // the object's id for each of the part's rules
        uint32_t *items;
        size_t count, capacity;
    } rules;
} part_reader;

// Strings are given by their offset in the part's table of them, whose first is empty.
static const char *take_text(const xp_stored_part *part, xp_cursor *body) {
    uint32_t at = xp_cursor_u32(body);
    return at && at < part->strings_size ? part->strings + at : NULL;
}

static void take_bounds(xp_object *object, xp_cursor *body) {
    uint64_t start = xp_cursor_u64(body), size = xp_cursor_u64(body);
    uint64_t address = xp_segments_address(&object->stored->segments, start);
    XP_AUTOFREE char *name = xp_name_by_address(&object->dso.identity, address);
    xp_ranges_add(&object->stored->bounds, start, size, name);
}

static void take_symbol(part_reader *from, xp_cursor *body) {
    xp_stored *stored = from->object->stored;
    uint64_t start = xp_cursor_u64(body), size = xp_cursor_u64(body);
    const char *name = take_text(&from->part, body), *origin = take_text(&from->part, body);
    if (!name)
        return;
    xp_range *range = xp_ranges_add(&stored->symbols, start, size, name);
    if (origin)
        xp_map_ensure(&stored->origins, (uintptr_t)&range->symbol)->pointer = (void *)origin;
}

static xp_value_rule take_value_rule(xp_cursor *body) {
    xp_value_rule rule = {.kind = xp_cursor_u8(body)};
    rule.base = xp_cursor_u8(body);
    rule.offset = xp_cursor_u32(body);
    return rule;
}

static void take_rule(part_reader *from, xp_cursor *body) {
    uint8_t flags = xp_cursor_u8(body);
    xp_unwind_rule rule = {.flags = flags};
    rule.cfa = take_value_rule(body);
    rule.cfa_addend = xp_cursor_u32(body);
    rule.return_address = take_value_rule(body);
    for (unsigned count = xp_cursor_u8(body); count--;) {
        unsigned number = xp_cursor_u8(body) % XP_REGISTER_COUNT;
        rule.registers[number] = take_value_rule(body);
    }
    *XP_APPEND(from->rules) = xp_intern(&from->object->rules, &rule, sizeof rule);
}

static void take_entry(part_reader *from, uint32_t tag, xp_cursor *body) {
    xp_object *object = from->object;
    xp_stored *stored = object->stored;
    if (tag == XP_CHUNK_SYMBOLS) {
        take_symbol(from, body);
    } else if (tag == XP_CHUNK_BOUNDS) {
        take_bounds(object, body);
    } else if (tag == XP_CHUNK_PROCESS_START) {
        object->dso.identity.started_at = xp_cursor_u64(body);
    } else if (tag == XP_CHUNK_RULES) {
        take_rule(from, body);
    } else if (tag == XP_CHUNK_PROBLEM) {
        stored->problem = take_text(&from->part, body);
    } else if (tag == XP_CHUNK_SEGMENTS) {
        xp_segment *segment = XP_APPEND(stored->segments);
        segment->offset = xp_cursor_u64(body);
        segment->address = xp_cursor_u64(body);
        segment->size = xp_cursor_u64(body);
    } else if (tag == XP_CHUNK_RULE_USES) {
        from->last_use += xp_cursor_u64(body);
        uint32_t rule = xp_cursor_u32(body);
        if (rule < from->rules.count)
            xp_map_ensure(&object->rule_at, from->last_use)->number = from->rules.items[rule] + 1;
    } else if (tag == XP_CHUNK_JIT_LOADS) {
        uint64_t start = xp_cursor_u64(body), size = xp_cursor_u64(body);
        uint64_t since = xp_cursor_u64(body), code = xp_cursor_u64(body);
        xp_jitdump_add(object, start, size, since, code);
    } else {
        xp_cursor_take(body, UINT64_MAX);
    }
}

static void take_chunk(part_reader *from, uint32_t tag, xp_cursor body) {
    xp_object *object = from->object;
    if (tag == XP_CHUNK_STRINGS && xp_cursor_left(&body) && !body.end[-1]) {
        from->part.strings = (const char *)body.at;
        from->part.strings_size = xp_cursor_left(&body);
    }
    if (tag == XP_CHUNK_SOURCES)
        from->part.sources = body;
    if (tag == XP_CHUNK_SEGMENTS && xp_cursor_left(&body))
        object->stored->segments.count = 0;
    uint64_t opened_at = tag == XP_CHUNK_JIT_LOADS ? xp_cursor_u64(&body) : 0;
    while (xp_cursor_left(&body))
        take_entry(from, tag, &body);
    if (opened_at && object->jitdump)
        object->jitdump->opened_at = opened_at;
}

static void take_part_if_its_own(xp_object *object, uint32_t at) {
    const xp_symbols *owner = object->owner;
    xp_cursor chunks = xp_stored_cursor(owner->stored + at, owner->stored_size - at), body;
    uint32_t tag;
    next_chunk(&chunks, &tag, &body);
    xp_dso_identity identity = take_identity(&body);
    if (!xp_same_identity(&identity, &object->dso.identity))
        return;
    if (!object->stored)
        object->stored = xp_alloc(1, sizeof *object->stored);
    part_reader from = {.object = object};
    while (next_chunk(&chunks, &tag, &body) && tag != XP_CHUNK_OBJECT)
        take_chunk(&from, tag, body);
    *XP_APPEND(object->stored->parts) = from.part;
    free(from.rules.items);
}

static int compare_offsets(const void *left, const void *right) {
    return XP_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void xp_object_restore(xp_object *object) {
    struct {
        uint32_t *items;
        size_t count, capacity;
    } candidates = {0};
    uint32_t at;
    uint64_t hash = xp_hash_identity(&object->dso.identity);
    for (xp_probe probe = xp_index_probe(&object->owner->stored_index, hash);
         xp_probe_next(&probe, &at);)
        *XP_APPEND(candidates) = at;
    if (candidates.count)
        qsort(candidates.items, candidates.count, sizeof at, compare_offsets);
    for (size_t i = 0; i < candidates.count; i++)
        take_part_if_its_own(object, candidates.items[i]);
    free(candidates.items);
}

enum { FRAME_SIZE = 12 };

static void index_sources(xp_object *object, size_t part) {
    xp_cursor *sources = &object->stored->parts.items[part].sources;
    for (uint64_t place = 0; xp_cursor_left(sources);) {
        place += xp_cursor_u64(sources);
        uint64_t entry_at = sources->at - object->owner->stored;
        if (xp_cursor_array(sources, xp_cursor_u8(sources), FRAME_SIZE) && !sources->overrun)
            xp_map_ensure(&object->stored->source_at, place)->number = part << 32 | entry_at;
    }
}

size_t xp_stored_source(xp_object *object, uint64_t offset, xp_source_frame *frames,
                        size_t capacity) {
    xp_stored *stored = object->stored;
    xp_interner *strings = &object->reader->strings;
    if (!stored)
        return 0;
    // Most reports show no source, so the index waits for the first question.
    while (stored->indexed_parts < stored->parts.count)
        index_sources(object, stored->indexed_parts++);
    const xp_map_entry *known = xp_map_find(&stored->source_at, offset);
    if (!known)
        return 0;
    const xp_stored_part *part = &stored->parts.items[known->number >> 32];
    const uint8_t *entry = object->owner->stored + (uint32_t)known->number;
    size_t count = *entry < capacity ? *entry : capacity;
    for (size_t i = 0; i < count; i++) {
        xp_cursor frame = xp_stored_cursor(entry + 1 + i * FRAME_SIZE, FRAME_SIZE);
        const char *function = take_text(part, &frame), *file = take_text(part, &frame);
        frames[i] =
            (xp_source_frame){xp_intern_string(strings, function ? function : "[unknown]"),
                              file ? xp_intern_string(strings, file) : NULL, xp_cursor_u32(&frame)};
    }
    return count;
}

void xp_stored_free(xp_stored *stored) {
    if (!stored)
        return;
    xp_ranges_deinit(&stored->symbols);
    xp_map_deinit(&stored->origins);
    xp_map_deinit(&stored->source_at);
    xp_ranges_deinit(&stored->bounds);
    free(stored->parts.items);
    free(stored->segments.items);
    free(stored);
}
