#include "capture/frame_names.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "perfdata/runtime_frame.h"

enum { LONGEST_TEXT = 4096, MANY_FRAMES = 1 << 14 };

typedef struct xp_named_frame {
    uint64_t used_at;
    uint64_t output; // the last that has it, or is about to
    size_t size;
    xp_frame_record record;
    char text[];
} named_frame;

void xp_frame_names_deinit(xp_frame_names *names) {
    for (size_t i = 0; i < names->by_text.count; i++)
        free(names->by_text.items[i].pointer);
    xp_map_deinit(&names->by_text);
    xp_map_deinit(&names->by_fields);
    free(names->unwritten.bytes);
    free(names->joined.bytes);
}

static char *put_text(char *at, const char *text) {
    for (const char *end = text + strnlen(text, LONGEST_TEXT); text < end; text++)
        *at++ = *text == '\n' ? ' ' : *text;
    *at = '\n';
    return at + 1;
}

named_frame *xp_frame_called(xp_frame_names *names, const xp_frame_name *answer,
                             const char *language) {
    char text[3 * (LONGEST_TEXT + 1)];
    char *end = put_text(put_text(text, answer->name), answer->file ? answer->file : "");
    size_t size = put_text(end, language) - text;
    text[size - 1] = '\0';
    xp_map_entry *entry =
        xp_map_ensure(&names->by_text, XXH3_64bits_withSeed(text, size, answer->line));
    if (!entry->pointer) {
        named_frame *frame = entry->pointer = xp_alloc(1, sizeof *frame + size);
        frame->size = sizeof frame->record + size;
        frame->record =
            (xp_frame_record){XP_FIRST_RUNTIME_FRAME + ++names->last_address, answer->line,
                              XP_KSYMBOL_TYPE_FRAME, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER};
        memcpy(frame->text, text, size);
    }
    return entry->pointer;
}

// NULL if the module leaves the frame out.
static named_frame *frame_of(xp_frame_names *names, xp_runtime_set *runtimes,
                             const xp_runtime_description *description, xp_cursor fields) {
    size_t size = xp_cursor_left(&fields);
    uint64_t hash = XXH3_64bits(fields.at, size) + description->number;
    const xp_map_entry *known = xp_map_find(&names->by_fields, hash);
    if (known)
        return known->pointer;
    xp_runtime_request request = {
        .number = description->number, .fields = fields.at, .fields_size = size};
    xp_runtime_set_ask(runtimes, &request);
    named_frame *frame =
        request.frame.name ? xp_frame_called(names, &request.frame, description->language) : NULL;
    xp_map_ensure(&names->by_fields, hash)->pointer = frame;
    return frame;
}

uint64_t xp_use_frame(xp_frame_names *names, named_frame *frame, uint64_t time) {
    frame->used_at = time > frame->used_at ? time : frame->used_at;
    names->unwritten.fd = -1;
    if (frame->output != names->output)
        xp_put(&names->unwritten, &frame, sizeof(named_frame *));
    frame->output = names->output;
    return frame->record.address;
}

// Returns the last piece of frames, or NULL if there is none or some are missing.
static const xp_captured_piece *join_pieces(xp_output *joined, const xp_stack_copy *copy) {
    const xp_captured_piece *last = NULL;
    joined->size = 0;
    for (unsigned index = 0; copy; copy = copy->next, index++) {
        const xp_captured_piece *piece = (const void *)copy->bytes;
        if (piece->index != index)
            return NULL;
        if (piece->flags & XP_PIECE_FRAMES) {
            xp_put(joined, piece + 1, piece->size);
            last = piece;
        }
    }
    return last;
}

xp_interpreted_stack *xp_name_frames(xp_frame_names *names, xp_runtime_set *runtimes,
                                     const xp_stack_copy *pieces, uint64_t time) {
    names->joined.fd = -1;
    const xp_captured_piece *last = join_pieces(&names->joined, pieces);
    if (!last || last->walk >= runtimes->description_count)
        return NULL;
    size_t room = 0;
    xp_interpreted_stack *stack = xp_alloc(1, sizeof *stack);
    stack->description = runtimes->descriptions[last->walk];
    stack->base = last->address;
    stack->is_cut = !(last->flags & XP_PIECE_LAST) || last->flags & XP_PIECE_WALK_FAILED;

    xp_cursor items = xp_cursor_over(names->joined.bytes, names->joined.size, false);
    named_frame *frame = NULL;
    for (const uint8_t *fields = items.at; xp_cursor_left(&items);) {
        const uint8_t *fields_end = items.at;
        xp_interpreted_item item = {.kind = xp_cursor_u16(&items)};
        xp_cursor_u16(&items);
        xp_cursor body = xp_cursor_slice(&items, (xp_cursor_u32(&items) + 7ULL) & ~7ULL);
        if (item.kind < XP_WALK_FRAME)
            continue;
        xp_cursor own_fields = xp_cursor_over(fields, fields_end - fields, false);
        fields = items.at;
        item.address = xp_cursor_u64(&body);
        if (item.kind == XP_WALK_FRAME) {
            if (xp_cursor_left(&own_fields))
                frame = frame_of(names, runtimes, stack->description, own_fields);
            if (!frame)
                continue;
            item.address = xp_use_frame(names, frame, time);
        }
        if (stack->count == room) {
            room = 2 * room + 32;
            stack = xp_resize(stack, 1, sizeof *stack + room * sizeof item);
        }
        stack->items[stack->count++] = item;
    }
    return stack;
}

static void put_frame(xp_writer *writer, const named_frame *frame) {
    xp_writer_put(writer, PERF_RECORD_KSYMBOL, 0, &frame->record, frame->size);
}

void xp_frame_names_put(xp_frame_names *names, xp_writer *writer, const uint64_t *since) {
    named_frame *const *unwritten = (named_frame *const *)names->unwritten.bytes;
    for (size_t i = 0; !since && i < names->unwritten.size / sizeof(named_frame *); i++)
        put_frame(writer, unwritten[i]);
    names->unwritten.size = 0;
    for (size_t i = 0; since && i < names->by_text.count; i++) {
        const named_frame *frame = names->by_text.items[i].pointer;
        if (frame->used_at >= *since)
            put_frame(writer, frame);
    }
}

void xp_frame_names_trim(xp_frame_names *names, uint64_t since) {
    bool has_grown = names->by_text.count >= names->kept + MANY_FRAMES;
    if ((names->by_fields.count < MANY_FRAMES && !has_grown) || names->unwritten.size)
        return;
    names->trims++;
    xp_map_deinit(&names->by_fields);
    for (size_t i = names->by_text.count; i-- > 0;) {
        xp_map_entry entry = names->by_text.items[i];
        if (((named_frame *)entry.pointer)->used_at < since) {
            free(entry.pointer);
            xp_map_remove(&names->by_text, entry.key);
        }
    }
    names->kept = names->by_text.count;
}
