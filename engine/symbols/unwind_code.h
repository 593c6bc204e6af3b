#pragma once
// Unwind rules for x86-64 code that has no tables, such as musl's or hand-written assembly. They
// are inferred from what the instructions do to the stack pointer.

#include "symbols/reduced_rule.h"

// Needs the object's lock. `offset` is where an instruction starts, and `after_call` says that it
// is a return address. False if the code does not tell.
bool xp_infer_unwind_rule(xp_dso *dso, uint64_t offset, bool after_call, xp_unwind_rule *rule);
// How far above the stack pointer a function's frame pointer lies, at the instruction that starts
// at `offset`. Negative if the code does not tell, as after an alloca.
int32_t xp_infer_frame_pointer(xp_dso *dso, uint64_t offset);
