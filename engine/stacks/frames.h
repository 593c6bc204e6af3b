#pragma once
// Which locations make up a sample's stack. Every reader of stacks goes by this one rule.

#include "xperf/session.h"

// Whether a stack's first location stands for the sample's own, `leaf`. If not, the leaf comes
// before it. A precise sample's address may be a little way from where its call chain starts.
static inline bool xp_stack_holds_leaf(xp_session *session, const xp_stack *stack, uint32_t leaf) {
    if (stack->lacks_leaf || !stack->count)
        return false;
    uint32_t first = stack->locations[0];
    return first == leaf ||
           xp_session_function_of(session, first) == xp_session_function_of(session, leaf);
}
