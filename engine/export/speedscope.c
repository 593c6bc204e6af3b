// The long arrays of speedscope's format.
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

// Every sample spells its stack out, so a run of equal ones becomes one.
static void put_stacks(xp_export *self, uint32_t track, xp_output *out) {
    uint32_t last = UINT32_MAX;
    XP_EACH_ROW (self, track, row) {
        if (row->node == last)
            continue;
        if (last != UINT32_MAX)
            xp_put_char(out, ',');
        last = row->node;
        const uint32_t *path;
        uint32_t depth = xp_export_path(self, last, &path);
        XP_PUT_NUMBERS(out, "", depth, path[i]);
    }
}

static void put_weights(xp_export *self, uint32_t track, xp_output *out) {
    uint32_t last = UINT32_MAX;
    uint64_t weight = 0;
    XP_EACH_ROW (self, track, row) {
        if (row->node != last && last != UINT32_MAX) {
            xp_put_number(out, weight, 10, 0, ' ');
            xp_put_char(out, ',');
            weight = 0;
        }
        last = row->node;
        weight += row->weight;
    }
    if (last != UINT32_MAX)
        xp_put_number(out, weight, 10, 0, ' ');
}

void xp_export_put_speedscope_track(xp_export *self, uint32_t track, xp_output *out) {
    xp_put_string(out, "\"startValue\":0,\"endValue\":");
    xp_put_number(out, self->tracks.items[track].weight, 10, 0, ' ');
    xp_put_string(out, ",\"samples\":[");
    put_stacks(self, track, out);
    xp_put_string(out, "],\"weights\":[");
    put_weights(self, track, out);
    xp_put_char(out, ']');
}
