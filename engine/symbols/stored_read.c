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
    return identity;
}

void xp_symbols_restore(xp_symbols *symbols, int fd) {
    symbols->stored_size = xp_stored_unpack(fd, &symbols->stored);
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

// Strings are given by their offset in the object's table of them, whose first is empty.
static const char *take_text(const xp_stored *stored, xp_cursor *body) {
    uint32_t at = xp_cursor_u32(body);
    return at && at < stored->strings_size ? stored->strings + at : NULL;
}

static void take_symbol(xp_stored *stored, xp_cursor *body) {
    uint64_t start = xp_cursor_u64(body), size = xp_cursor_u64(body);
    const char *name = take_text(stored, body), *origin = take_text(stored, body);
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

static void take_rule(xp_object *object, xp_cursor *body) {
    uint8_t flags = xp_cursor_u8(body);
    xp_unwind_rule rule = {.flags = flags};
    rule.cfa = take_value_rule(body);
    rule.cfa_addend = xp_cursor_u32(body);
    rule.return_address = take_value_rule(body);
    for (unsigned count = xp_cursor_u8(body); count--;) {
        unsigned number = xp_cursor_u8(body) % XP_REGISTER_COUNT;
        rule.registers[number] = take_value_rule(body);
    }
    xp_intern(&object->rules, &rule, sizeof rule);
}

static void take_entry(xp_object *object, uint32_t tag, xp_cursor *body) {
    xp_stored *stored = object->stored;
    if (tag == XP_CHUNK_SYMBOLS) {
        take_symbol(stored, body);
    } else if (tag == XP_CHUNK_RULES) {
        take_rule(object, body);
    } else if (tag == XP_CHUNK_PROBLEM) {
        stored->problem = take_text(stored, body);
    } else if (tag == XP_CHUNK_SEGMENTS) {
        xp_segment *segment = XP_APPEND(stored->segments);
        segment->offset = xp_cursor_u64(body);
        segment->address = xp_cursor_u64(body);
        segment->size = xp_cursor_u64(body);
    } else if (tag == XP_CHUNK_RULE_USES) {
        stored->last_use += xp_cursor_u64(body);
        uint32_t rule = xp_cursor_u32(body);
        if (rule < object->rules.count)
            xp_map_ensure(&object->rule_at, stored->last_use)->number = rule + 1;
    } else if (tag == XP_CHUNK_JIT_LOADS) {
        uint64_t start = xp_cursor_u64(body), size = xp_cursor_u64(body);
        uint64_t since = xp_cursor_u64(body), code = xp_cursor_u64(body);
        xp_jitdump_add(object, start, size, since, code);
    } else {
        xp_cursor_take(body, UINT64_MAX);
    }
}

static void take_chunk(xp_object *object, uint32_t tag, xp_cursor body) {
    xp_stored *stored = object->stored;
    if (tag == XP_CHUNK_STRINGS && xp_cursor_left(&body) && !body.end[-1]) {
        stored->strings = (const char *)body.at;
        stored->strings_size = xp_cursor_left(&body);
    }
    if (tag == XP_CHUNK_SOURCES)
        stored->sources = body;
    uint64_t opened_at = tag == XP_CHUNK_JIT_LOADS ? xp_cursor_u64(&body) : 0;
    while (xp_cursor_left(&body))
        take_entry(object, tag, &body);
    if (opened_at && object->jitdump)
        object->jitdump->opened_at = opened_at;
}

void xp_object_restore(xp_object *object) {
    const xp_symbols *owner = object->owner;
    uint32_t at, tag;
    for (xp_probe probe =
             xp_index_probe(&owner->stored_index, xp_hash_identity(&object->dso.identity));
         xp_probe_next(&probe, &at);) {
        xp_cursor chunks = xp_stored_cursor(owner->stored + at, owner->stored_size - at), body;
        next_chunk(&chunks, &tag, &body);
        xp_dso_identity identity = take_identity(&body);
        if (!xp_same_identity(&identity, &object->dso.identity))
            continue;
        object->stored = xp_alloc(1, sizeof *object->stored);
        while (next_chunk(&chunks, &tag, &body) && tag != XP_CHUNK_OBJECT)
            take_chunk(object, tag, body);
        return;
    }
}

enum { FRAME_SIZE = 12 };

size_t xp_stored_source(xp_object *object, uint64_t offset, xp_source_frame *frames,
                        size_t capacity) {
    xp_stored *stored = object->stored;
    xp_interner *strings = &object->reader->strings;
    if (!stored)
        return 0;
    // Most reports show no source, so the index waits for the first question.
    for (uint64_t place = 0; xp_cursor_left(&stored->sources);) {
        place += xp_cursor_u64(&stored->sources);
        const uint8_t *entry = stored->sources.at;
        if (xp_cursor_array(&stored->sources, xp_cursor_u8(&stored->sources), FRAME_SIZE) &&
            !stored->sources.overrun)
            xp_map_ensure(&stored->source_at, place)->pointer = (void *)entry;
    }
    const xp_map_entry *known = xp_map_find(&stored->source_at, offset);
    const uint8_t *entry = known ? known->pointer : NULL;
    size_t count = !entry ? 0 : *entry < capacity ? *entry : capacity;
    for (size_t i = 0; i < count; i++) {
        xp_cursor frame = xp_stored_cursor(entry + 1 + i * FRAME_SIZE, FRAME_SIZE);
        const char *function = take_text(stored, &frame), *file = take_text(stored, &frame);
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
    free(stored->segments.items);
    free(stored);
}
