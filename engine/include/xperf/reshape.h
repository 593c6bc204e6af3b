#pragma once
#include "xperf/hist.h"
#include "xperf/session.h"

// Reshapes the stacks of one session: drops samples, and hides, renames, prunes and folds frames.
// Inlined calls are frames like any other. The results are ordinary locations and stacks of the
// session, so whatever reads those needs to know nothing of this.
//
// The policy is the caller's, and is asked once for each distinct frame. So the work has three
// steps: scan some rows, decide on each frame that the scan left undecided, then reshape the rows.
typedef struct xp_reshaper xp_reshaper;

typedef struct xp_reshape_options {
    bool needs_focus;        // a stack with no XP_SHAPE_FOCUS frame is dropped
    bool collapse_recursion; // neighbouring frames of one function become one
    bool by_file;            // the frames of one function are decided apart for each source file
} xp_reshape_options;

typedef enum xp_shape_action {
    XP_SHAPE_FOCUS = 1,
    XP_SHAPE_IGNORE = 2, // drops the sample
    XP_SHAPE_HIDE = 4,
    XP_SHAPE_PRUNE = 8, // removes all that the frame calls
    XP_SHAPE_FOLD = 16, // neighbours that fold and have one name become one frame
} xp_shape_action;

// It has to be replaced when the session's ids change.
xp_reshaper *xp_reshaper_new(xp_session *session, const xp_reshape_options *options);
void xp_reshaper_free(xp_reshaper *self);

// The location of the next frame to decide on, or 0.
uint32_t xp_reshaper_undecided(const xp_reshaper *self);
// `actions` is a sum of xp_shape_action. `name` is NULL to keep the frame's own, and is copied.
void xp_reshaper_decide(xp_reshaper *self, uint32_t actions, const char *name);

// A collector's rows. Those that are dropped go to their event's XP_UNWANTED row.
void xp_reshaper_scan_rows(xp_reshaper *self, const xp_hist *rows, uint32_t leaf_key,
                           uint32_t stack_key);
// `moved` gets the row of the result that each went to.
void xp_reshape_rows(xp_reshaper *self, const xp_hist *rows, uint32_t leaf_key, uint32_t stack_key,
                     xp_hist *result, uint32_t *moved);

// The session's current batch, which is changed in place: `ip`, `location` and `stack`. The session
// treats dropped samples as it does those that its filter refuses.
void xp_reshaper_scan_batch(xp_reshaper *self, const xp_batch *batch);
void xp_reshape_batch(xp_reshaper *self, xp_batch *batch);
// Like xp_session_frames_of, for a row of that batch.
const xp_stack *xp_reshaped_frames_of(xp_reshaper *self, const xp_sample *sample,
                                      const uint64_t **addresses);
