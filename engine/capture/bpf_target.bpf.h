#pragma once
// Tells the target's tasks from all others. A program that runs for every task asks `is_target`
// before it reads anything else. xp_bpf_load sets this up.
//
// A target's task carries a mark in its task storage. That follows the task through an exec, ends
// with it, and costs other tasks only a few nanoseconds to look for.

#include "capture/bpf_kernel.bpf.h"
#include "capture/bpf_target_settings.h"

enum { MOST_NAMESPACE_LEVELS = 8, MOST_CGROUP_LEVELS = 16 };
enum { MARK_HELD = 1, MARK_ACTIVE };

const volatile xp_target_settings xp_target;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} named_tasks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u32);
} target_marks SEC(".maps");

// 0 for a task that cannot be seen from xperf's pid namespace.
static __noinline __u32 id_in_namespace(struct task_struct *task) {
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);
    char *numbers = (char *)pid + bpf_core_field_offset(struct pid, numbers);
    for (__u32 level = 1; level < MOST_NAMESPACE_LEVELS && level <= deepest; level++) {
        struct upid *number = (void *)(numbers + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == xp_target.pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

// A task's ids as xperf and its recordings know them. Here and below, `task` has to be a typed
// pointer, such as bpf_get_current_task_btf's or a "tp_btf" program's argument.
static __always_inline __u32 thread_id(struct task_struct *task) {
    return xp_target.pid_namespace ? id_in_namespace(task) : (__u32)task->pid;
}

static __always_inline __u32 process_id(struct task_struct *task) {
    return xp_target.pid_namespace ? id_in_namespace(task->group_leader) : (__u32)task->tgid;
}

// In the hierarchy that perf events follow, whether that is of version 1 or 2.
static __noinline bool is_in_target_cgroup(struct task_struct *task) {
    char *subsystems =
        (char *)BPF_CORE_READ(task, cgroups) + bpf_core_field_offset(struct css_set, subsys);
    __u64 index = bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
    struct cgroup_subsys_state *state = NULL;
    bpf_probe_read_kernel(&state, sizeof state, subsystems + index * sizeof state);
    for (int level = 0; level < MOST_CGROUP_LEVELS && state; level++) {
        if (BPF_CORE_READ(state, cgroup, kn, id) == xp_target.cgroup_id)
            return true;
        state = BPF_CORE_READ(state, parent);
    }
    return false;
}

// The idle task and xperf itself are never targets.
static __always_inline bool is_target(struct task_struct *task) {
    if (xp_target.names_tasks) {
        __u32 *mark = bpf_task_storage_get(&target_marks, task, NULL, 0);
        return mark && *mark == MARK_ACTIVE;
    }
    __u32 pid = process_id(task);
    return pid && pid != xp_target.own_pid && (!xp_target.cgroup_id || is_in_target_cgroup(task));
}

static __always_inline void mark_task(struct task_struct *task, __u32 mark) {
    bpf_task_storage_get(&target_marks, task, &mark, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

SEC("iter/task")
int mark_named_task(struct bpf_iter__task *visit) {
    struct task_struct *task = visit->task;
    if (!task)
        return 0;
    __u32 thread = thread_id(task), process = process_id(task) | XP_WHOLE_PROCESS;
    if (bpf_map_lookup_elem(&named_tasks, &process) || bpf_map_lookup_elem(&named_tasks, &thread))
        mark_task(task, xp_target.from_exec ? MARK_HELD : MARK_ACTIVE);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_fork, struct task_struct *parent, struct task_struct *child) {
    if (is_target(parent))
        mark_task(child, MARK_ACTIVE);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(follow_exec, struct task_struct *task) {
    __u32 *mark = bpf_task_storage_get(&target_marks, task, NULL, 0);
    if (mark)
        *mark = MARK_ACTIVE;
    return 0;
}
