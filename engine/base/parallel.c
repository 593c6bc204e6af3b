#include "base/parallel.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct worker {
    atomic_size_t *next;
    size_t count;
    unsigned number;
    void (*run)(void *context, size_t job, unsigned worker);
    void *context;
    xp_background job;
} worker;

unsigned xp_worker_count(void) {
    const char *wanted = getenv("XPERF_THREADS");
    long count = wanted ? strtol(wanted, NULL, 10) : 0;
    cpu_set_t cpus;
    if (count < 1)
        count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : XP_MAX_WORKERS;
    return count < XP_MAX_WORKERS ? count : XP_MAX_WORKERS;
}

int xp_background_try(xp_background *job, void *(*run)(void *context), void *context) {
    // Signals from outside are for the main thread, whose waits they must interrupt.
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 << 20);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(&job->thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    job->running = !failure;
    return failure;
}

void xp_background_start(xp_background *job, void *(*run)(void *context), void *context) {
    if (xp_background_try(job, run, context) != 0)
        run(context);
}

void xp_background_wait(xp_background *job) {
    if (job->running)
        pthread_join(job->thread, NULL);
    job->running = false;
}

static void *take_jobs(void *context) {
    worker *self = context;
    for (size_t job; (job = atomic_fetch_add(self->next, 1)) < self->count;)
        self->run(self->context, job, self->number);
    return NULL;
}

void xp_parallel_for(size_t count, unsigned workers,
                     void (*run)(void *context, size_t job, unsigned worker), void *context) {
    atomic_size_t next = 0;
    worker team[XP_MAX_WORKERS];
    unsigned size = count < workers ? count : workers;
    for (unsigned i = 0; i < size; i++) {
        team[i] = (worker){&next, count, i, run, context, {0}};
        if (i)
            xp_background_start(&team[i].job, take_jobs, &team[i]);
    }
    if (size)
        take_jobs(&team[0]);
    for (unsigned i = 1; i < size; i++)
        xp_background_wait(&team[i].job);
}
