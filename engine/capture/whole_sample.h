#pragma once
// Rewrites one sample: unwinds its user stack, and writes it with that chain and no stack memory.

#include "base/output.h"
#include "capture/code_maps.h"
#include "capture/generated_code.h"
#include "perfdata/chain_end.h"
#include "symbols/unwind.h"

// A sample with all that it takes to unwind it.
typedef struct xp_raw_sample {
    const uint8_t *record;
    const xp_sample_layout *layout;
    xp_stack_copy *copy; // holds `record`, if that is a twin's; or its pieces; or NULL
    bool lost_copy;      // it should have one
    xp_code_map *code;
    xp_interpreted_stack *interpreted; // or NULL
    xp_generated_code *generated;      // or NULL
} xp_raw_sample;

static inline const xp_stack_copy *xp_pieces_of(const xp_raw_sample *raw) {
    if (!raw->copy || raw->copy->kind == XP_COPY_TWIN)
        return NULL;
    return raw->copy->kind == XP_COPY_STOPPED ? raw->copy->next : raw->copy;
}

// One for each thread that rewrites. A zeroed one is ready.
typedef struct xp_sample_rewriter {
    xp_unwinder *unwinder;
    int hints; // the BPF map of xp_stack_hint, or 0
    struct {
        xp_stack_piece *items;
        size_t count, capacity;
    } pieces;
    xp_mixed_stack mixed;
    xp_unwinding_totals totals;
} xp_sample_rewriter;

void xp_put_whole_sample(xp_sample_rewriter *rewriter, const xp_raw_sample *raw, xp_output *out);
void xp_sample_rewriter_deinit(xp_sample_rewriter *rewriter);
