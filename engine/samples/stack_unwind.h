#pragma once
// Feeds a sample's registers and stack dump to the unwinder.

#include "samples/resolver.h"
#include "symbols/unwind.h"

static inline bool xp_has_stack_dump(const xp_sample *sample) {
    return sample->user_regs_abi && sample->user_stack;
}

xp_unwound xp_unwind_sample(xp_unwinder *unwinder, xp_resolver *resolver, const xp_sample *sample);
// See xp_unwind_leaf_caller.
uint64_t xp_sample_leaf_caller(xp_unwinder *unwinder, xp_resolver *resolver,
                               const xp_sample *sample, uint64_t leaf);
