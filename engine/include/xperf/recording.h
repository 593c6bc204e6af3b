#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What a recording says about itself, and its records decoded.

typedef struct xp_bytes {
    const uint8_t *bytes; // NULL when absent
    size_t size;
} xp_bytes;

typedef struct xp_recorded_event {
    const char *name; // NULL if the file has none
    uint32_t type;
    uint64_t config, sample_type, read_format, branch_sample_type;
    uint64_t period; // or the frequency
    uint64_t user_regs_mask, intr_regs_mask;
    uint32_t user_stack_size;
    bool frequency, inherit, sample_id_all, enable_on_exec, context_switch;
    bool exclude_user, exclude_kernel, exclude_hv, exclude_host, exclude_guest;
    uint8_t precise;
    uint32_t leader;        // the index of its group's first event; its own if it is alone
    const char *group_name; // on a leader, if the group has one
    xp_bytes attr;          // in our byte order, zero-filled to at least 256 bytes
    const uint64_t *ids;
    size_t id_count;
} xp_recorded_event;

typedef struct xp_recording {
    xp_recorded_event *events;
    size_t event_count;
    xp_bytes features[256]; // by perf's feature number, in the file's byte order
    const char *hostname, *kernel_release, *arch; // NULL when absent
    uint32_t owner;
    uint64_t data_offset, data_size;
    bool swapped; // the file is in the other byte order
    bool piped;   // it is in perf's pipe format
} xp_recording;

typedef union xp_branch_flags {
    uint64_t bits;
    struct {
        uint32_t mispredicted : 1, predicted : 1, in_transaction : 1, aborted : 1, cycles : 16,
            type : 4, speculation : 2, extended_type : 4;
    };
} xp_branch_flags;

// A branch stack is an array of these, newest first, at any alignment.
typedef struct __attribute__((packed)) xp_branch {
    uint64_t from, to;
    xp_branch_flags flags;
} xp_branch;

// One record. Other records than samples have the fields of their sample id. Pointers lead into
// the record, which is in our byte order except for raw payloads and stack dumps, and are not
// aligned. Absent fields are zero, or -1 for pid, tid and cpu.
typedef struct xp_sample {
    const uint8_t *record;
    uint32_t type; // PERF_RECORD_*
    uint16_t misc, size;
    uint32_t event; // an index into the recording's events
    uint32_t shape; // the decoder's note of which fields it has cleared; 0 for none
    int32_t pid, tid, cpu;
    uint64_t time, ip, addr, period, id;
    uint64_t weight1, data_src, phys_addr, cgroup, data_page_size, code_page_size, transaction;
    uint16_t weight2, weight3;
    uint32_t raw_size, chain_count, branch_count, user_stack_size;
    uint8_t user_regs_abi, intr_regs_abi;
    const uint8_t *raw, *chain, *read, *user_regs, *intr_regs, *user_stack;
    const xp_branch *branches;

    // Filled in by the session.
    uint8_t hidden;    // an xp_hiding, set by xp_session_next
    uint64_t moment;   // the time, or a stand-in that orders records that have none
    uint32_t comm;     // a string id
    uint32_t location; // of ip
    uint32_t stack;    // 0 until xp_session_stack_of has been asked
    struct xp_thread *thread;
} xp_sample;
