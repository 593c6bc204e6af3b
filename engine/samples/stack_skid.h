#pragma once
// A precise sample gives the address at which its event happened, but its chain starts where the
// interrupt landed, a little later. By then the program may have called a function, or returned and
// called another, so the sampled function cannot simply be put on top of the chain.

#include "samples/stack.h"

typedef struct xp_skid {
    uint32_t frames; // how many innermost frames are not the sampled function's callers
    bool is_unsure;  // the last of those may be one after all
} xp_skid;

xp_skid xp_measure_skid(xp_resolver *resolver, const xp_sample *sample, const xp_frames *frames);
