// A heap with a planted leak, and a server with a few slow requests.
// Usage: service [wait] heap ROUNDS | churn PAIRS | requests COUNT | calls COUNT | opens
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

enum { BLOCK = 10000, CHURN_PER_LEAK = 100, SLOW_EVERY = 100 };

void *volatile kept;

// Both go through one wrapper, with one size.
KEPT static void *checked_malloc(size_t size) {
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

KEPT void leak(void) {
    kept = checked_malloc(BLOCK);
}

KEPT void churn(size_t size) {
    kept = checked_malloc(size);
    free(kept);
}

KEPT void grow(void) {
    kept = calloc(100, 1000);
    kept = realloc(kept, 300000);
}

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((always_inline)) static inline void work(double duration) {
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + duration;
         seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 20000; i++) {
        }
}

// Over all requests this takes more time than `rebuild_cache` does.
KEPT void answer(void) {
    work(0.0006);
}

KEPT void rebuild_cache(void) {
    work(0.025);
    usleep(25000);
    kept = NULL;
}

KEPT void empty(void) {
    __asm__ volatile("");
}

// The path lies in a page that the program has yet to touch.
static const char untouched[3 * 65536] = {[65536] = '/', 'n', 'o', '/', 's', 'u', 'c', 'h'};

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "wait") && puts("ready") >= 0 && !fflush(stdout) && getchar())
        argc--, argv++;
    const char *mode = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    double start = seconds(CLOCK_MONOTONIC);
    for (long i = 0; !strcmp(mode, "heap") && i < count; i++) {
        leak();
        for (int j = 0; j < CHURN_PER_LEAK; j++)
            churn(BLOCK);
    }
    if (!strcmp(mode, "heap"))
        grow();
    for (long i = 0, pairs = strcmp(mode, "churn") ? 0 : count; i < pairs; i++)
        churn(16 + i % 8 * 16);
    for (long i = 0, calls = strcmp(mode, "calls") ? 0 : count; i < calls; i++)
        empty();
    for (long i = 0; !strcmp(mode, "requests") && i < count; i++) {
        STAP_PROBE1(service, begin, i % 4 ? "read" : "write");
        answer();
        if (i % SLOW_EVERY == SLOW_EVERY - 1)
            rebuild_cache();
        STAP_PROBE(service, end);
    }
    if (!strcmp(mode, "opens")) {
        open(untouched + 65536, O_RDONLY);
        syscall(SYS_openat, AT_FDCWD, 8, O_RDONLY);
        creat("made here", 0600);
    }
    printf("%f seconds\n", seconds(CLOCK_MONOTONIC) - start);
    return 0;
}
