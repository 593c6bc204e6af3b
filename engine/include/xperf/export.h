#pragma once
#include "xperf/calltree.h"
#include "xperf/hist.h"
#include "xperf/output.h"
#include "xperf/timeline.h"

// Weighed stacks on their way to a viewer. They lie on tracks, such as threads or events. The
// caller numbers tracks from 0 and frames from 1. Add the stacks, describe the frames, finish, and
// then write.
typedef struct xp_export xp_export;

xp_export *xp_export_new(void);
void xp_export_free(xp_export *self);

// Adding ------------------------------------------------------------------------------------------

// The node for a call from another, or from nowhere if that is 0.
uint32_t xp_export_call(xp_export *self, uint32_t caller, uint32_t frame);
void xp_export_add(xp_export *self, uint32_t track, uint32_t node, uint64_t weight);

typedef struct xp_export_source {
    const xp_hist *rows; // from a collector; the first field is the weight
    uint32_t leaf_column, stack_column;
    const uint32_t *class_of_row;    // 0 for a row that the filters refused
    const uint32_t *track_of_class;  // plus one; 0 leaves the class out
    const uint32_t *caller_of_class; // the node that its stacks start below
    const uint32_t *rest_tracks;     // by event, plus one: where refused rows go, with no stack
    xp_timeline *timeline;           // NULL if the samples are to have no times
    const uint32_t *moved_rows;      // if the timeline's rows have been reshaped: where each went
    uint64_t start_time;             // what times are counted from
} xp_export_source;

void xp_export_add_rows(xp_export *self, const xp_frame_map *map, const xp_export_source *source);

// Finishing ---------------------------------------------------------------------------------------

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
    const char *page_class; // JSON that the page gets once, for all the frames that share it
    uint32_t line;
    xp_frame_kind kind;
} xp_export_frame;

// Sets the entry of each frame that some stack has. Only those need describing.
void xp_export_mark_frames(const xp_export *self, uint32_t *is_used);
// Frames with equal descriptions become one. The text is copied.
void xp_export_describe(xp_export *self, uint32_t frame, const xp_export_frame *description);
// Puts everything in an order that does not depend on the order in which it was added. `tracks`
// lists the old numbers of the tracks, which from now on go by their places there.
void xp_export_finish(xp_export *self, const uint32_t *tracks, uint32_t track_count);

// Reading -----------------------------------------------------------------------------------------

typedef struct xp_export_row {
    uint64_t time, weight, samples;
    uint32_t node;
} xp_export_row;

typedef struct xp_track_reader {
    const char *at, *end;
    uint64_t time_step;
    xp_export_row next; // what has been unpacked ahead
    bool has_next;
} xp_track_reader;

// Times come as whole numbers of `time_step`s.
xp_track_reader xp_export_read_track(const xp_export *self, uint32_t track, uint64_t time_step);
// The rows of the next time, one for each node and in their order, until the next call. Returns how
// many they are, which is 0 at the end.
size_t xp_export_next_rows(xp_export *self, xp_track_reader *reader, const xp_export_row **rows);
// Frames are now numbered from 0, in the order of their names.
const xp_export_frame *xp_export_frames(const xp_export *self, uint32_t *count);
// The frames of a node's stack, outermost first, until the next call. Returns how many they are.
uint32_t xp_export_path(xp_export *self, uint32_t node, const uint32_t **frames);
// The finished number of a node that xp_export_call gave.
uint32_t xp_export_final_node(const xp_export *self, uint32_t node);
uint64_t xp_export_last_time(const xp_export *self);

// Writing -----------------------------------------------------------------------------------------

// A line for each stack of each track.
void xp_export_put_folded(xp_export *self, xp_output *output);

// These write members of a JSON object, for the caller to complete.
void xp_export_put_page_data(xp_export *self, uint64_t time_step, xp_output *output);
void xp_export_put_speedscope_frames(const xp_export *self, xp_output *output);
void xp_export_put_speedscope_track(xp_export *self, uint32_t track, xp_output *output);
// Times are in nanoseconds, and weights too if `is_time`.
void xp_export_put_firefox_track(xp_export *self, uint32_t track, bool is_time, xp_output *output);

typedef struct xp_pprof_header {
    // For each event: the name and unit of its samples, then of its weight.
    const char *const *types;
    const char *const *labels; // the names, then each track's values
    const char *const *comments;
    const uint32_t *event_of_track;
    uint32_t event_count, label_count, comment_count;
    uint64_t start, duration; // in nanoseconds; the first since 1970
} xp_pprof_header;

xp_error *xp_export_put_pprof(xp_export *stacks, const xp_pprof_header *header, xp_output *output);
