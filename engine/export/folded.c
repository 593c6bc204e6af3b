#include "base/memory.h"
#include "export/export.h"

void xp_export_put_folded(const xp_export *self, xp_output *output) {
    // Neighbours share most of their stacks, so only the end of the line is made anew.
    xp_output line;
    xp_output_init(&line, -1);
    XP_AUTOFREE uint32_t *path = xp_alloc(self->max_depth + 1ULL, sizeof *path);
    XP_AUTOFREE size_t *ends = xp_alloc(self->max_depth + 1ULL, sizeof *ends);
    for (size_t i = 0; i < self->rows.count; i++) {
        const xp_export_row *row = &self->rows.items[i];
        uint32_t node = row->node, depth = self->nodes[node].depth;
        // Only nodes that come after the last line's can be new, since callers come first.
        uint32_t last = i && row[-1].node <= node ? row[-1].node : 0;
        for (; node > last; node = self->nodes[node].parent)
            path[self->nodes[node].depth] = self->nodes[node].frame;
        uint32_t shared = self->nodes[node].depth;
        line.size = ends[shared];
        while (shared++ < depth) {
            xp_put_repeated(&line, ';', shared > 1);
            xp_put_string(&line, self->frames[path[shared]].name);
            ends[shared] = line.size;
        }
        xp_put_char(&line, ' ');
        xp_put_number(&line, row->weight, 10, 0, ' ');
        xp_put_char(&line, '\n');
        xp_output_write(output, line.bytes, line.size);
    }
    xp_output_deinit(&line);
}
