#pragma once
// Puts a runtime's frames among the native ones. They go just outside the native frame that runs
// them, so the chain still starts at the sampled address: a script's function "calls" its
// evaluator. A frame that was compiled takes the place of its generated code.

#include "capture/code_maps.h"
#include "capture/frame_names.h"
#include "symbols/unwind.h"

typedef struct xp_mixed_stack {
    uint64_t *items;
    size_t count, capacity;
} xp_mixed_stack;

// `native` is the last stack that the unwinder made. The result lies in `mixed`.
xp_unwound xp_mix_stacks(xp_mixed_stack *mixed, const xp_unwinder *unwinder, xp_unwound native,
                         const xp_interpreted_stack *interpreted, const xp_code_map *code);
