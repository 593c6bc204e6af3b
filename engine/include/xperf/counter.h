#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/error.h"

// The kernel's perf_event_attr, field for field, in a form that the FFI can declare.
typedef struct xp_attr {
    uint32_t type, size;
    uint64_t config;
    union {
        uint64_t sample_period, sample_freq;
    };
    uint64_t sample_type, read_format;
    uint32_t disabled : 1, inherit : 1, pinned : 1, exclusive : 1, exclude_user : 1,
        exclude_kernel : 1, exclude_hv : 1, exclude_idle : 1, mmap : 1, comm : 1, freq : 1,
        inherit_stat : 1, enable_on_exec : 1, task : 1, watermark : 1, precise_ip : 2,
        mmap_data : 1, sample_id_all : 1, exclude_host : 1, exclude_guest : 1,
        exclude_callchain_kernel : 1, exclude_callchain_user : 1, mmap2 : 1, comm_exec : 1,
        use_clockid : 1, context_switch : 1, write_backward : 1, namespaces : 1, ksymbol : 1,
        bpf_event : 1, aux_output : 1;
    uint32_t cgroup : 1, text_poke : 1, build_id : 1, inherit_thread : 1, later_flags : 28;
    union {
        uint32_t wakeup_events, wakeup_watermark;
    };
    uint32_t bp_type;
    uint64_t config1, config2; // also a breakpoint's address and length, a probe's name and offset
    uint64_t branch_sample_type, sample_regs_user;
    uint32_t sample_stack_user;
    int32_t clockid;
    uint64_t sample_regs_intr;
    uint32_t aux_watermark;
    uint16_t sample_max_stack, reserved;
    uint32_t aux_sample_size, aux_action;
    uint64_t sig_data, config3;
} xp_attr;

// The smallest published size that holds every field in use.
uint32_t xp_attr_size(const xp_attr *attr);

// A close-on-exec descriptor, or minus the errno. With `in_cgroup`, `pid` is a cgroup's folder.
int xp_counter_open(const xp_attr *attr, int pid, int cpu, int group, bool in_cgroup);

// These return 0 or an errno. Switching a leader switches its whole group.
int xp_counter_enable(int fd, bool enabled);
int xp_counter_filter(int fd, const char *filter);
// Sends the counter's records to the ring of `owner`.
int xp_counter_redirect(int fd, int owner);
// The id that the counter's records carry; 0 on failure.
uint64_t xp_counter_id(int fd);

typedef struct xp_reading {
    uint64_t value, enabled, running;
} xp_reading;

// A counter whose read format is the two times, and also PERF_FORMAT_GROUP if `members` is not 0.
typedef struct xp_read_request {
    int fd;
    uint32_t members; // the leader included
} xp_read_request;

// Fills a reading per lone counter or member, in order. One that cannot be read keeps its old
// contents. Returns the number of requests that failed.
size_t xp_counters_read(const xp_read_request *requests, size_t count, xp_reading *readings);

// Raises the limit on open files as far as is allowed. Returns the earlier limit, or 0 if it stays.
uint64_t xp_raise_file_limit(void);
