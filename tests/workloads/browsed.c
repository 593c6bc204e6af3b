// Two threads that spin in functions of their own, for the given number of CPU milliseconds each.
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

static volatile unsigned long sink;
static long milliseconds;

static int has_time_left(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;
}

__attribute__((noinline)) void divide(void) {
    for (unsigned long i = 1; i < 300000; i++)
        sink = (sink + 0x123456789) / i; // the division
}

__attribute__((noinline)) void multiply(void) {
    for (unsigned long i = 1; i < 300000; i++)
        sink = sink * i + 1;
}

__attribute__((noinline)) void *outer(void *unused) {
    prctl(PR_SET_NAME, "second");
    while (has_time_left())
        multiply();
    return unused;
}

int main(int count, char **words) {
    milliseconds = count > 1 ? atol(words[1]) : 100;
    pthread_t thread;
    pthread_create(&thread, NULL, outer, NULL);
    while (has_time_left())
        divide();
    pthread_join(thread, NULL);
    return 0;
}
