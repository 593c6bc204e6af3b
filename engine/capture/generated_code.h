#pragma once
// Code that a runtime has generated, and keeps its own tables for. Its module is asked once about
// each address: how to get to the caller, and which functions are running there.
//
// The module reads the process's memory some milliseconds after the sample. So each answer pins the
// bytes that it rests on, and those are compared again in every round that uses it.

#include "capture/code_maps.h"
#include "capture/frame_names.h"
#include "capture/mixed_stack.h"

// Rounds are this short while there is such a process, since it may end or free its code.
enum { XP_GENERATED_CODE_ROUND_MS = 10 };

// A zeroed one is empty, once it has its `runtimes` and `names`.
typedef struct xp_generated_code {
    xp_runtime_set *runtimes;
    xp_frame_names *names;
    pthread_mutex_t lock; // for all of the above, while several threads unwind
    xp_map answers;       // by a hash of the process and the question
    uint64_t round;
} xp_generated_code;

// One sample's use of it, which excludes other threads'.
typedef struct xp_generated_stack {
    xp_generated_code *code;
    xp_generating_process *process;
    uint64_t time;
} xp_generated_stack;

void xp_generated_code_deinit(xp_generated_code *code);
// Before the samples of each round are unwound.
void xp_generated_code_begin_round(xp_generated_code *code);

// False, with nothing to close, if no module knows the generated code of the sample's process.
bool xp_generated_stack_open(xp_generated_stack *stack, xp_generated_code *code, int32_t pid,
                             const xp_code_map *map, uint64_t time);
void xp_generated_stack_close(xp_generated_stack *stack);
// For xp_unwind_input. `stack` is an xp_generated_stack.
const xp_unwind_rule *xp_generated_rule(void *stack, uint64_t address, bool is_caller);
// Puts the runtime's frames in the place of its code's, in the last stack that the unwinder made.
// The result lies in `mixed`.
xp_unwound xp_name_generated_frames(xp_generated_stack *stack, xp_mixed_stack *mixed,
                                    xp_unwinder *unwinder, xp_unwound native);
