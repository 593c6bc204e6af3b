#pragma once
// Work on several cores.

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"

enum { XP_MAX_WORKERS = 16 };

// A lock that is held for moments, where spinning briefly beats sleeping.
#define XP_BRIEF_LOCK ((pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP)

static inline pthread_mutex_t *xp_lock(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void xp_unlock(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

// Holds a mutex to the end of the scope.
#define XP_HOLD(mutex)                                                                             \
    XP_CLEANUP(xp_unlock) __attribute__((unused)) pthread_mutex_t *held_lock = xp_lock(mutex)

// XPERF_THREADS if it is set, else the CPUs this process may use; at most XP_MAX_WORKERS.
unsigned xp_worker_count(void);

// Runs jobs 0 to count-1 and returns when all are done. The caller is worker 0.
void xp_parallel_for(size_t count, unsigned workers,
                     void (*run)(void *context, size_t job, unsigned worker), void *context);

// A function running beside the caller.
typedef struct xp_background {
    pthread_t thread;
    bool running;
} xp_background;

// Returns 0, or the errno of why there is no thread for it.
int xp_background_try(xp_background *job, void *(*run)(void *context), void *context);
// Where no thread can be had it runs at once instead.
void xp_background_start(xp_background *job, void *(*run)(void *context), void *context);
// Does nothing if the job is not running.
void xp_background_wait(xp_background *job);
