// Takes stacks into an export.
#include "export/export.h"

#include "base/memory.h"
#include "hist/rows.h"
#include "hist/timeline.h"
#include "stacks/paths.h"
#include "xperf/collector.h"

xp_export *xp_export_new(void) {
    xp_export *self = xp_alloc(1, sizeof *self);
    self->tree = xp_calltree_new();
    xp_calltree_root(self->tree, 0);
    return self;
}

void xp_export_free(xp_export *self) {
    if (self->tree)
        xp_calltree_free(self->tree);
    for (size_t i = 0; i < self->tracks.count; i++)
        xp_output_deinit(&self->tracks.items[i].bytes);
    free(self->tracks.items);
    xp_interner_deinit(&self->strings);
    xp_interner_deinit(&self->descriptions);
    free(self->description_of_frame);
    free(self->frames);
    free(self->nodes);
    free(self->final_nodes);
    free(self->rows.items);
    free(self->row_of_node);
    free(self->path);
    free(self->track_nodes.ids);
    free(self->track_nodes.number_plus_one);
    free(self->track_frames.ids);
    free(self->track_frames.number_plus_one);
    free(self);
}

uint32_t xp_export_call(xp_export *self, uint32_t caller, uint32_t frame) {
    return xp_calltree_child(self->tree, caller ? caller : XP_EXPORT_TOP, frame);
}

void xp_export_add(xp_export *self, uint32_t track, uint32_t node, uint64_t weight) {
    xp_track_add(xp_export_track(self, track),
                 (xp_export_row){.weight = weight, .samples = 1, .node = node});
}

typedef struct destination {
    uint32_t track_plus_one, node;
} destination;

static destination destination_of(xp_path_finder *finder, const xp_export_source *source,
                                  uint32_t row) {
    const uint64_t *keys = xp_hist_keys(source->rows, row);
    uint32_t class = source->class_of_row[row];
    if (!class)
        return (destination){source->rest_tracks[keys[0] % XP_UNWANTED], XP_EXPORT_TOP};
    if (!source->track_of_class[class])
        return (destination){0};
    uint32_t top = source->caller_of_class[class] ? source->caller_of_class[class] : XP_EXPORT_TOP;
    return (destination){
        source->track_of_class[class],
        xp_find_path(finder, top, keys[source->leaf_column], keys[source->stack_column])};
}

static void add_in_time_order(xp_export *self, const xp_export_source *source,
                              const destination *destinations) {
    for (xp_timed_row sample; xp_timeline_next(source->timeline, &sample);) {
        destination to =
            destinations[source->moved_rows ? source->moved_rows[sample.row] : sample.row];
        if (!to.track_plus_one)
            continue;
        uint64_t time = sample.time > source->start_time ? sample.time - source->start_time : 0;
        self->last_time = time > self->last_time ? time : self->last_time;
        xp_track_add(xp_export_track(self, to.track_plus_one - 1),
                     (xp_export_row){time, sample.weight, 1, to.node});
    }
}

void xp_export_add_rows(xp_export *self, const xp_frame_map *map, const xp_export_source *source) {
    const xp_hist *rows = source->rows;
    XP_AUTOFREE destination *destinations = xp_alloc(rows->count + 1ULL, sizeof *destinations);
    xp_path_finder finder = xp_path_finder_for(self->tree, map);
    for (uint32_t row = 0; row < rows->count; row++)
        destinations[row] = destination_of(&finder, source, row);
    xp_path_finder_deinit(&finder);
    if (source->timeline) {
        add_in_time_order(self, source, destinations);
        return;
    }
    for (uint32_t row = 0; row < rows->count; row++) {
        const xp_cell *cells = xp_hist_cells(rows, row);
        destination to = destinations[row];
        if (to.track_plus_one)
            xp_track_add(xp_export_track(self, to.track_plus_one - 1),
                         (xp_export_row){0, cells[1].whole, cells[0].whole, to.node});
    }
}
