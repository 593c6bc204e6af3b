#pragma once
// A live session meets new places, stacks, threads, names and objects without end. A renewal keeps
// those that its reader still uses, under new ids, and frees the rest.

#include "samples/session.h"

typedef struct xp_renewal {
    xp_session *session;
    xp_catalog old;
    xp_interner old_strings;
    xp_thread_name *old_threads;
    uint32_t *locations, *stacks, *threads; // new ids by the old; a thread's is one more
} xp_renewal;

// Returns false, with nothing begun, until the session has doubled since the last renewal.
bool xp_renewal_begin(xp_renewal *self, xp_session *session);
// Each of these keeps one thing, and returns its new id.
uint32_t xp_renew_location(xp_renewal *self, uint32_t id);
uint32_t xp_renew_stack(xp_renewal *self, uint32_t id);
uint32_t xp_renew_thread(xp_renewal *self, uint32_t id);
uint32_t xp_renew_string(xp_renewal *self, uint32_t id);
void xp_renewal_end(xp_renewal *self);
