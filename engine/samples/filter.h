#pragma once
// Which samples the user asked for.

#include "base/intern.h"
#include "samples/catalog.h"

typedef struct xp_sieve {
    xp_filter filter;
    xp_map comms; // string ids
    xp_map verdict_by_function;
    bool by_task, by_place;
    uint64_t first_time, last_time; // of all the filter's ranges
} xp_sieve;

void xp_sieve_set(xp_sieve *sieve, const xp_filter *filter, xp_interner *strings);
void xp_sieve_deinit(xp_sieve *sieve);

bool xp_sieve_has_cpu(const xp_sieve *sieve, int32_t cpu);
bool xp_sieve_has_time(const xp_sieve *sieve, uint64_t time);
bool xp_sieve_has_task(const xp_sieve *sieve, const xp_sample *sample);
// Looks symbols up, so it is for the main thread.
bool xp_sieve_has_place(xp_sieve *sieve, xp_catalog *catalog, uint32_t location);

// Samples outside these bounds do not count at all; other unwanted ones still count in totals.
static inline bool xp_sieve_in_bounds(const xp_sieve *sieve, const xp_sample *sample) {
    return (!sieve->filter.cpu_count || xp_sieve_has_cpu(sieve, sample->cpu)) &&
           (!sieve->filter.time_count || xp_sieve_has_time(sieve, sample->time));
}
