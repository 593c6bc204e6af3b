#pragma once
// What bpf.c tells bpf_target.bpf.h about the target.
#include <linux/types.h>

// In a key of the map `named_tasks`, this marks the id of a process. Without it, it is a thread's.
enum { XP_WHOLE_PROCESS = 1 << 30 };

typedef struct xp_target_settings {
    __u64 cgroup_id;
    __u32 pid_namespace; // the inode number of xperf's; 0 for the initial one
    __u32 own_pid;
    __u8 names_tasks, from_exec, inherit;
} xp_target_settings;
