#pragma once
// An element of the array in which payloads are put together.
#include <linux/types.h>

enum { XP_RECORDS_PER_CPU = 8 };

typedef struct xp_probe_record {
    __u64 thread; // as bpf_get_current_pid_tgid gives it, once the payload is whole
    __u32 claims;
    __u32 size;
    __u8 payload[];
} xp_probe_record;
