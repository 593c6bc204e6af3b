#pragma once
// Gives samples the ids of their stacks. The threads of the samples have to be resolved.

#include "samples/resolver.h"

enum { XP_STACK_BATCH = 32 };

// Sets `stack` in each. The tables involved are larger than the CPU's caches, so a batch goes
// through them in stages, each of which starts fetching what the next one reads.
// With `leaf_implied`, a stack that starts at the sample's own location is stored without it. The
// instruction is what varies most, so far fewer stacks are distinct.
void xp_resolve_stacks(xp_resolver *resolver, xp_sample *const *samples, size_t count,
                       bool leaf_implied);
void xp_chain_cache_free(struct xp_chain_cache *cache);
