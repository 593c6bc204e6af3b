#include "xperf/tsc.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <stdint.h>
#include <time.h>
#include <x86intrin.h>

enum { CRYSTAL_LEAF = 0x15, TRIES = 8, MEASURED_NS = 500000 };

typedef struct {
    uint64_t ticks, nanoseconds;
} instant;

// Of several tries, the one that was interrupted least.
static instant now(void) {
    instant best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        struct timespec time;
        uint64_t before = __rdtsc();
        clock_gettime(CLOCK_MONOTONIC_RAW, &time);
        uint64_t width = __rdtsc() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (instant){before + width / 2, time.tv_sec * UINT64_C(1000000000) + time.tv_nsec};
        }
    }
    return best;
}

double xp_tsc_frequency(void) {
    unsigned denominator, numerator, crystal, unused;
    if (__get_cpuid(CRYSTAL_LEAF, &denominator, &numerator, &crystal, &unused) && denominator &&
        numerator && crystal)
        return (double)crystal * numerator / denominator;
    // AMD's CPUs and most virtual ones do not state it.
    instant start = now();
    nanosleep(&(struct timespec){.tv_nsec = MEASURED_NS}, NULL);
    instant end = now();
    return 1e9 * (double)(end.ticks - start.ticks) / (double)(end.nanoseconds - start.nanoseconds);
}
#else
double xp_tsc_frequency(void) {
    return 0;
}
#endif
