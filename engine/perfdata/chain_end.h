#pragma once
// How a recording says that its chains were unwound while recording, and which of them are cut.
// Both are written so that perf reads the chains like any others.

#include <linux/perf_event.h>

#include "base/cursor.h"

// The `sample_max_stack` of an event whose chains were unwound while recording.
enum { XP_UNWOUND_MAX_STACK = 65534 };

// A chain that is cut ends in this many PERF_CONTEXT_USER markers, with no frame after them.
typedef enum xp_chain_end {
    XP_CHAIN_WHOLE,
    XP_CHAIN_NOT_UNWOUND, // a frame's caller could not be found
    XP_CHAIN_TOO_LARGE,   // the stack went on past what can be copied
    XP_CHAIN_NOT_COPIED,  // the recorder fell behind, so it had only the top of the stack
    XP_CHAIN_TOO_DEEP,    // for the event's limit on frames, or for a record
    XP_CHAIN_ENDS,
} xp_chain_end;

static inline xp_chain_end xp_chain_end_of(const uint8_t *chain, size_t count) {
    unsigned markers = 0;
    while (markers < count && markers + 1 < XP_CHAIN_ENDS &&
           xp_load64(chain + 8 * (count - 1 - markers)) == (uint64_t)PERF_CONTEXT_USER)
        markers++;
    return markers;
}
