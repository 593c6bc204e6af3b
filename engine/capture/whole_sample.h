#pragma once
// Rewrites one sample: unwinds its user stack, and writes it with that chain and no stack memory.

#include "base/output.h"
#include "capture/code_maps.h"
#include "capture/stack_rings.h"
#include "perfdata/chain_end.h"
#include "symbols/unwind.h"

// A sample with all that it takes to unwind it.
typedef struct xp_raw_sample {
    const uint8_t *record;
    const xp_sample_layout *layout;
    xp_stack_copy *copy; // holds `record`, if that is a twin's; or its pieces; or NULL
    bool lost_copy;      // it should have one
    xp_code_map *code;
} xp_raw_sample;

// One for each thread that rewrites. A zeroed one is ready.
typedef struct xp_sample_rewriter {
    xp_unwinder *unwinder;
    int hints; // the BPF map of xp_stack_hint, or 0
    struct {
        xp_stack_piece *items;
        size_t count, capacity;
    } pieces;
    xp_unwinding_totals totals;
} xp_sample_rewriter;

void xp_put_whole_sample(xp_sample_rewriter *rewriter, const xp_raw_sample *raw, xp_output *out);
void xp_sample_rewriter_deinit(xp_sample_rewriter *rewriter);
