#pragma once
// The bodies of the kernel's records that the recorder reads or makes.

#include <linux/limits.h>
#include <linux/perf_event.h>
#include <stdint.h>

// PERF_RECORD_MMAP2. In a record, `path` is only as long as its text.
typedef struct xp_mapping_body {
    int32_t pid, tid;
    uint64_t start, size, offset;
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        };
        struct {
            uint8_t size, reserved[3], bytes[20];
        } build_id;
    };
    uint32_t protection, flags;
    char path[PATH_MAX];
} xp_mapping_body;

// PERF_RECORD_FORK and PERF_RECORD_EXIT.
typedef struct xp_task_body {
    uint32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
} xp_task_body;

// How all the recorder's samples begin, after their identifier if they have one.
typedef struct xp_sample_start {
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time;
} xp_sample_start;
