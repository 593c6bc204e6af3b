// Runs COUNT tasks of 150 microseconds, each on a thread of its own, and then prints the
// nanoseconds of CPU time that they took. With a second word it first waits for SIGUSR1.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long spent;

static long thread_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

__attribute__((noinline)) void work(void) {
    long start = thread_time(), now = start;
    for (; now - start < 150000; now = thread_time())
        for (volatile int i = 0; i < 5000; i++)
            ;
    spent += now - start;
}

void *task(void *nothing) {
    work();
    __asm__ volatile("" ::: "memory"); // so that the call is no jump
    return nothing;
}

int main(int argc, char **argv) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (argc > 2) {
        fputs("ready\n", stderr);
        sigwait(&signals, &(int){0});
    }
    for (long left = atol(argv[1]); left > 0; left--) {
        pthread_t thread;
        pthread_create(&thread, NULL, task, NULL);
        pthread_join(thread, NULL);
    }
    printf("%ld\n", spent);
    return 0;
}
