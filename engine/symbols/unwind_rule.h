#pragma once
// Finds the unwind rule for a place: in the tables, in Go's own, or by inferring one.

#include "symbols/reduced_rule.h"

// NULL where the object has none. The rule lives as long as the object.
// For a caller, `offset` is one less than the return address.
const xp_unwind_rule *xp_dso_unwind_rule(xp_dso *dso, uint64_t offset, bool is_caller);
