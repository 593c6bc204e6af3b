#pragma once
// Unwind rules for Go's functions, from the frame sizes in the runtime's own table.

#include "symbols/object.h"
#include "symbols/reduced_rule.h"

// Needs the lock of an object whose binary is open. False unless the offset is in Go's code.
bool xp_go_unwind_rule(xp_object *object, uint64_t offset, xp_unwind_rule *rule);
// An offset in the function that called the stack switch at `offset`, which went on to the code at
// `callee` (0 for another object's). 0 unless only one function can have. It is slow.
uint64_t xp_go_switch_caller(xp_dso *dso, uint64_t offset, uint64_t callee);
// An offset in the function that the x86 call whose last byte is at `offset` goes to; 0 if the call
// is through a pointer.
uint64_t xp_go_callee_at(xp_dso *dso, uint64_t offset);
