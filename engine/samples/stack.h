#pragma once
// Builds a sample's stack from its call chain, its stack dump or its LBR call stack.

#include "samples/resolver.h"

// The stack's id. The sample's thread has to be resolved.
uint32_t xp_resolve_stack(xp_resolver *resolver, const xp_sample *sample);
// The same stack with no id, and where its frames were at run time. Valid until the next call.
const xp_stack *xp_resolve_frames(xp_resolver *resolver, const xp_sample *sample,
                                  const uint64_t **addresses);
void xp_stack_builder_free(struct xp_stack_builder *self);
