// What the HTML page's script reads of an export. lua/xperf/export/page/data.d.ts describes it, and
// profile.js there unpacks the long lists.
#include "base/map.h"
#include "base/varint.h"
#include "export/export.h"
#include "export/json.h"

// Numbers the export's strings in the order of their first use. They are interned, so a pointer
// stands for one.
static uint32_t number_of(xp_map *strings, const char *text) {
    xp_map_entry *entry = xp_map_ensure(strings, (uintptr_t)text);
    entry->pointer = (char *)text;
    return entry - strings->items;
}

static bool starts_function(const xp_export_frame *frames, size_t i) {
    return !i || frames[i].name != frames[i - 1].name || frames[i].object != frames[i - 1].object;
}

// The frames of one function lie together, since they are sorted by name and object.
static void put_frames(const xp_export *self, xp_output *out) {
    const xp_export_frame *frames = self->frames;
    size_t count = self->frame_count, function_count = 0;
    XP_AUTOFREE uint32_t *first_frames = xp_alloc(count + 1, sizeof *first_frames);
    XP_AUTOFREE uint32_t *functions = xp_alloc(count + 1, sizeof *functions);
    for (size_t i = 0; i < count; i++) {
        if (starts_function(frames, i))
            first_frames[function_count++] = i;
        functions[i] = function_count - 1;
    }
    XP_CLEANUP(xp_map_deinit) xp_map strings = {0};
    XP_CLEANUP(xp_map_deinit) xp_map classes = {0};
    XP_PUT_ARRAY(out, "\"functions\":{\"names\":", function_count,
                 xp_put_quoted(out, frames[first_frames[i]].name));
    XP_PUT_NUMBERS(out, ",\"objects\":", function_count,
                   number_of(&strings, frames[first_frames[i]].object));
    XP_PUT_NUMBERS(out, "},\"frames\":{\"functions\":", count, functions[i]);
    XP_PUT_NUMBERS(out, ",\"kinds\":", count, frames[i].kind);
    XP_PUT_NUMBERS(out, ",\"files\":", count, number_of(&strings, frames[i].file));
    XP_PUT_NUMBERS(out, ",\"lines\":", count, frames[i].line);
    XP_PUT_NUMBERS(out, ",\"classes\":", count,
                   *frames[i].page_class ? number_of(&classes, frames[i].page_class) + 1 : 0);
    XP_PUT_ARRAY(out, "},\"strings\":", strings.count,
                 xp_put_quoted(out, strings.items[i].pointer));
    XP_PUT_ARRAY(out, ",\"classes\":", classes.count, xp_put_string(out, classes.items[i].pointer));
}

// Moves bytes to the output in base 64. Unless they are the last, up to two stay for the next call.
static void move_as_base64(xp_output *bytes, bool are_last, xp_output *out) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t left = bytes->size % 3;
    if (are_last && left)
        xp_put_repeated(bytes, 0, 3 - left); // the reader knows where its numbers end
    const uint8_t *from = (const uint8_t *)bytes->bytes;
    size_t whole = bytes->size - bytes->size % 3;
    for (size_t i = 0; i < whole; i += 3) {
        uint32_t bits = from[i] << 16 | from[i + 1] << 8 | from[i + 2];
        char *to = xp_output_room(out, 4);
        for (int digit = 0; digit < 4; digit++)
            to[digit] = digits[bits >> (18 - 6 * digit) & 63];
        out->size += 4;
    }
    bytes->size -= whole;
    if (bytes->size)
        memmove(bytes->bytes, from + whole, bytes->size);
}

static void put_tree(const xp_export *self, xp_output *packed, xp_output *out) {
    for (uint32_t node = 1; node < self->node_count; node++) {
        xp_put_varint(packed, node - self->nodes[node].parent);
        xp_put_varint(packed, self->nodes[node].frame);
    }
    xp_put_string(out, ",\"tree\":\"");
    move_as_base64(packed, true, out);
    xp_put_char(out, '"');
}

// `period` is what a sample weighed in the last row whose weight was written.
static void pack_cell(const xp_export_row *rows, size_t count, uint64_t *period,
                      xp_output *packed) {
    xp_put_varint(packed, count);
    xp_put_varint(packed, rows->time);
    for (size_t i = 0; i < count; i++) {
        bool has_weight = rows[i].weight != rows[i].samples * *period;
        xp_put_varint(packed, rows[i].node - (i ? rows[i - 1].node : 0));
        xp_put_varint(packed, rows[i].samples << 1 | has_weight);
        if (has_weight) {
            xp_put_varint(packed, rows[i].weight);
            *period = rows[i].weight / rows[i].samples;
        }
    }
}

static void put_rows(xp_export *self, uint64_t time_step, xp_output *packed, xp_output *out) {
    size_t cell_count = 0, row_count = 0;
    uint64_t period = 0;
    xp_put_string(out, ",\"rows\":\"");
    for (uint32_t track = 0; track < self->tracks.count; track++) {
        xp_track_reader reader = xp_export_read_track(self, track, time_step);
        const xp_export_row *rows;
        for (size_t count; (count = xp_export_next_rows(self, &reader, &rows)); cell_count++) {
            pack_cell(rows, count, &period, packed);
            move_as_base64(packed, false, out);
            row_count += count;
        }
        xp_put_varint(packed, 0);
    }
    move_as_base64(packed, true, out);
    xp_put_format(out, "\",\"counts\":{\"nodes\":%u,\"cells\":%zu,\"rows\":%zu}", self->node_count,
                  cell_count, row_count);
}

void xp_export_put_page_data(xp_export *self, uint64_t time_step, xp_output *output) {
    XP_CLEANUP(xp_output_deinit) xp_output packed = {.fd = -1};
    put_frames(self, output);
    XP_PUT_NUMBERS(output, ",\"weights\":", self->tracks.count, self->tracks.items[i].weight);
    put_tree(self, &packed, output);
    put_rows(self, time_step, &packed, output);
}
