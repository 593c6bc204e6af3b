#pragma once
// With `perf record --call-graph fp,defer`, a sample's chain ends in a cookie. The user frames come
// in a record of their own once the task leaves the kernel, however much later that is. A zeroed
// table is empty, and threads may share one.

#include <pthread.h>

#include "base/intern.h"
#include "base/map.h"
#include "xperf/recording.h"

typedef struct xp_deferred_chains {
    pthread_mutex_t lock;
    xp_map by_cookie; // ids among `chains`
    xp_interner chains;
} xp_deferred_chains;

void xp_deferred_add(xp_deferred_chains *deferred, const uint8_t *record);
// Gives the sample its whole chain, which lives as long as the table.
void xp_deferred_join(xp_deferred_chains *deferred, xp_sample *sample);
void xp_deferred_deinit(xp_deferred_chains *deferred);
