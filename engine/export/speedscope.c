#include "base/memory.h"
#include "export/export.h"
#include "export/json.h"

static void put_frame(const xp_export_frame *frame, xp_output *out) {
    xp_put_string(out, "{\"name\":");
    xp_put_quoted(out, frame->name);
    if (*frame->object) {
        xp_put_string(out, ",\"file\":");
        xp_put_quoted(out, frame->object);
    }
    xp_put_char(out, '}');
}

void xp_export_put_speedscope_frames(const xp_export *self, xp_output *out) {
    XP_PUT_ARRAY(out, "\"frames\":", self->frame_count, put_frame(&self->frames[i], out));
}

static void put_stack(const xp_export *self, uint32_t node, uint32_t *path, xp_output *out) {
    uint32_t depth = xp_export_path(self, node, path);
    XP_PUT_NUMBERS(out, "", depth, path[i]);
}

void xp_export_put_speedscope_track(const xp_export *self, uint32_t track, xp_output *out) {
    size_t first = self->track_starts[track], end = self->track_starts[track + 1], count = 0;
    // Every sample spells its stack out, so a run of equal ones becomes one.
    XP_AUTOFREE xp_export_row *runs = xp_alloc(end - first + 1, sizeof *runs);
    uint64_t total = 0;
    for (size_t at = first; at < end; at++) {
        const xp_export_row *row = &self->rows.items[at];
        if (!count || runs[count - 1].node != row->node)
            runs[count++].node = row->node;
        runs[count - 1].weight += row->weight;
        total += row->weight;
    }
    XP_AUTOFREE uint32_t *path = xp_alloc(self->max_depth + 1ULL, sizeof *path);
    xp_put_string(out, "\"startValue\":0,\"endValue\":");
    xp_put_number(out, total, 10, 0, ' ');
    XP_PUT_ARRAY(out, ",\"samples\":", count, put_stack(self, runs[i].node, path, out));
    XP_PUT_NUMBERS(out, ",\"weights\":", count, runs[i].weight);
}
