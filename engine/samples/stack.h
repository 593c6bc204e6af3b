#pragma once
// Builds a sample's stack from its call chain, its LBR call stack or its stack dump. The sample's
// thread has to be resolved.

#include "samples/resolver.h"

typedef struct xp_stack_verdict {
    uint8_t fault; // an xp_stack_fault
    bool in_user;
} xp_stack_verdict;

// What it points to lasts until the resolver's next stack.
typedef struct xp_frames {
    const xp_stack *stack;
    const uint64_t *addresses; // of the frames, at run time
    xp_validity validity;
    xp_stack_verdict verdict;
} xp_frames;

xp_frames xp_resolve_frames(xp_resolver *resolver, const xp_sample *sample);
// Starts fetching the places of a chain's innermost frames, which are the ones that vary most.
void xp_prefetch_frames(xp_resolver *resolver, const xp_sample *sample);
// Whether the stack follows from the call chain and the registers alone.
bool xp_stack_is_chain(const xp_resolver *resolver, const xp_sample *sample);
void xp_stack_builder_free(struct xp_stack_builder *self);

static inline void xp_count_stack(xp_resolver *resolver, xp_stack_verdict verdict) {
    resolver->stacks++;
    resolver->user_stacks += verdict.in_user;
    resolver->stack_faults[verdict.fault]++;
}
