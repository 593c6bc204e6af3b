#pragma once

// A second Lua state, through which a thread of the engine asks modules questions while the main
// state is busy. It is made at the first call. One thread may call at a time.
typedef struct xp_side_state xp_side_state;

// The Lua module returns the function that each call runs.
xp_side_state *xp_side_state_new(const char *home, const char *module);
void xp_side_state_free(xp_side_state *side);
// `context` is an xp_side_state. The function gets `request`, and is expected to catch its own
// errors.
void xp_side_state_call(void *context, void *request);
