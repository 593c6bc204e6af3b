#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/memory.h"

static inline sigset_t xp_block_signals(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static inline void xp_restore_signals(const sigset_t *mask) {
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

// Holds signals back to the end of the scope. The variable is the earlier mask.
#define XP_DEFER_SIGNALS(mask)                                                                     \
    XP_CLEANUP(xp_restore_signals) __attribute__((unused)) sigset_t mask = xp_block_signals()
