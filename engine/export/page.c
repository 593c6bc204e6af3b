// What the HTML report's script reads.
#include "export/export.h"
#include "export/json.h"

static void put_frames(const xp_export *self, xp_output *out) {
    const xp_export_frame *frames = self->frames;
    XP_PUT_ARRAY(out, "\"names\":", self->frame_count, xp_put_quoted(out, frames[i].name));
    XP_PUT_ARRAY(out, ",\"objects\":", self->frame_count, xp_put_quoted(out, frames[i].object));
    XP_PUT_NUMBERS(out, ",\"kinds\":", self->frame_count, frames[i].kind);
}

// A parent is given by how far back it is, which is mostly one digit.
static void put_nodes(const xp_export *self, xp_output *out) {
    XP_PUT_NUMBERS(out, ",\"backs\":", self->node_count, i - self->nodes[i].parent);
    XP_PUT_NUMBERS(out, ",\"frames\":", self->node_count, self->nodes[i].frame);
}

static void put_rows(const xp_export *self, xp_output *out) {
    const xp_export_row *rows = self->rows.items;
    XP_PUT_NUMBERS(out, ",\"starts\":", self->track_count + 1ULL, self->track_starts[i]);
    XP_PUT_NUMBERS(out, ",\"times\":", self->rows.count, rows[i].time);
    XP_PUT_NUMBERS(out, ",\"nodes\":", self->rows.count, rows[i].node);
    XP_PUT_NUMBERS(out, ",\"weights\":", self->rows.count, rows[i].weight);
}

void xp_export_put_page_data(const xp_export *self, xp_output *output) {
    put_frames(self, output);
    put_nodes(self, output);
    put_rows(self, output);
}
