#pragma once
// What every BPF program includes: the helpers, and the kernel's structures as far as several
// programs read them. Only the names matter, since libbpf finds each field's place in the running
// kernel's BTF. A program that needs more fields declares them in a variant of its own, such as
// `struct task_struct___waits`.

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <asm/ptrace.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

// The kernel lends its tracing helpers only to programs that may be combined with it.
char xp_licence[] SEC("license") = "Dual MIT/GPL";

struct ns_common {
    unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
    struct ns_common ns;
} KERNEL_TYPE;

struct upid {
    int nr;
    struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} KERNEL_TYPE;

struct kernfs_node {
    __u64 id;
} KERNEL_TYPE;

struct cgroup {
    struct kernfs_node *kn;
} KERNEL_TYPE;

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct css_set {
    struct cgroup_subsys_state *subsys[1];
} KERNEL_TYPE;

enum cgroup_subsys_id { perf_event_cgrp_id };

struct task_struct {
    unsigned int flags;
    int pid, tgid;
    char comm[16];
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct css_set *cgroups;
    struct mm_struct *mm;
} KERNEL_TYPE;

// The context of an "iter/task" program. `task` is NULL in its last call.
struct bpf_iter__task {
    struct task_struct *task;
} KERNEL_TYPE;
