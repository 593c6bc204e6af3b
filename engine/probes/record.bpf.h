#pragma once
// How a probe's payload passes from the program that fetches it to the one that runs next.
//
// The two run on one CPU, but other tasks may run there in between. So each CPU has several records
// in an array, and a record says which thread it belongs to.

#include "capture/bpf_kernel.bpf.h"
#include "probes/record_layout.h"

// The payload that was just fetched for this thread, or NULL if this hit is not to be counted.
// `records` is the fetcher's map. The caller has to release what it takes.
static __always_inline xp_probe_record *take_probe_record(void *records) {
    __u64 thread = bpf_get_current_pid_tgid();
    __u32 first = bpf_get_smp_processor_id() * XP_RECORDS_PER_CPU;
    for (__u32 i = 0; i < XP_RECORDS_PER_CPU; i++) {
        __u32 index = first + i;
        xp_probe_record *record = bpf_map_lookup_elem(records, &index);
        if (record && record->thread == thread)
            return record;
    }
    return NULL;
}

static __always_inline void release_probe_record(xp_probe_record *record) {
    record->thread = 0;
    __sync_fetch_and_add(&record->claims, -1);
}
