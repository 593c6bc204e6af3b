#pragma once
#include "xperf/calltree.h"
#include "xperf/hist.h"
#include "xperf/output.h"

// Weighed stacks on their way to a viewer. They lie on tracks, such as threads or events, which the
// caller numbers from 0. Add everything, finish, then write.
typedef struct xp_export xp_export;

typedef enum xp_frame_kind {
    XP_FRAME_LABEL, // no code: a key's value, or a mark
    XP_FRAME_USER,
    XP_FRAME_KERNEL,
    XP_FRAME_JIT,
    XP_FRAME_INLINED,
} xp_frame_kind;

// No text is NULL.
typedef struct xp_export_frame {
    const char *name, *object, *file;
    uint32_t line;
    xp_frame_kind kind;
} xp_export_frame;

xp_export *xp_export_new(void);
void xp_export_free(xp_export *self);
// Equal frames get one number, which is never 0. The text is copied.
uint32_t xp_export_frame_of(xp_export *self, const xp_export_frame *frame);
// The node for a call from another, or from nowhere if that is 0.
uint32_t xp_export_call(xp_export *self, uint32_t caller, uint32_t frame);
void xp_export_add(xp_export *self, uint32_t track, uint32_t node, uint64_t weight);

typedef struct xp_export_source {
    const xp_hist *raw; // from a collector; its first field is the weight
    uint32_t leaf_column, stack_column;
    uint32_t time_column;            // 0 for none
    const uint32_t *class_of_row;    // 0 leaves the row out
    const uint32_t *track_of_class;  // plus one; 0 leaves the class out
    const uint32_t *caller_of_class; // the node that its stacks start below
} xp_export_source;

void xp_export_add_rows(xp_export *self, const xp_frame_map *map, const xp_export_source *source);
// Puts everything in an order that does not depend on the order in which it was added.
void xp_export_finish(xp_export *self, uint32_t track_count);

// A line for each stack of each track.
void xp_export_put_folded(const xp_export *self, xp_output *output);

// These write members of a JSON object, for the caller to complete.
void xp_export_put_page_data(const xp_export *self, xp_output *output);
void xp_export_put_speedscope_frames(const xp_export *self, xp_output *output);
void xp_export_put_speedscope_track(const xp_export *self, uint32_t track, xp_output *output);
// Times are in nanoseconds, and weights too if `is_time`.
void xp_export_put_firefox_track(xp_export *self, uint32_t track, bool is_time, xp_output *output);

typedef struct xp_pprof_header {
    const char *const
        *types; // for each event: the name and unit of its samples, then of its weight
    const char *const *labels; // the names, then each track's values
    const char *const *comments;
    const uint32_t *event_of_track;
    uint32_t event_count, label_count, comment_count;
    uint64_t start, duration; // in nanoseconds; the first since 1970
} xp_pprof_header;

xp_error *xp_export_put_pprof(const xp_export *stacks, const xp_pprof_header *header,
                              xp_output *output);
