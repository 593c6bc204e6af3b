// Folded stacks. Neighbours share most of their frames, so only the end of each line is made anew.
#include "base/memory.h"
#include "export/export.h"

typedef struct folding {
    xp_output line;
    size_t *ends; // in the line, by depth
    size_t *name_sizes;
    uint32_t last_node;
} folding;

static void put_line(xp_export *self, folding *fold, const xp_export_row *row, xp_output *output) {
    uint32_t node = row->node, depth = self->nodes[node].depth;
    // Only nodes that come after the last line's can be new, since callers come first.
    uint32_t last = fold->last_node <= node ? fold->last_node : 0;
    for (; node > last; node = self->nodes[node].parent)
        self->path[self->nodes[node].depth] = self->nodes[node].frame;
    uint32_t shared = self->nodes[node].depth;
    fold->line.size = fold->ends[shared];
    while (shared++ < depth) {
        uint32_t frame = self->path[shared];
        if (shared > 1)
            xp_put_char(&fold->line, ';');
        xp_put(&fold->line, self->frames[frame].name, fold->name_sizes[frame]);
        fold->ends[shared] = fold->line.size;
    }
    xp_put_char(&fold->line, ' ');
    xp_put_number(&fold->line, row->weight, 10, 0, ' ');
    xp_put_char(&fold->line, '\n');
    xp_output_write(output, fold->line.bytes, fold->line.size);
    fold->last_node = row->node;
}

void xp_export_put_folded(xp_export *self, xp_output *output) {
    XP_AUTOFREE size_t *ends = xp_alloc(self->max_depth + 1ULL, sizeof *ends);
    XP_AUTOFREE size_t *name_sizes = xp_alloc(self->frame_count + 1ULL, sizeof *name_sizes);
    for (uint32_t frame = 0; frame < self->frame_count; frame++)
        name_sizes[frame] = strlen(self->frames[frame].name);
    folding fold = {.line.fd = -1, .ends = ends, .name_sizes = name_sizes};
    for (uint32_t track = 0; track < self->tracks.count; track++) {
        XP_EACH_ROW (self, track, row) {
            put_line(self, &fold, row, output);
        }
    }
    xp_output_deinit(&fold.line);
}
