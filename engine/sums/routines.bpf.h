#pragma once
// What the generated programs of declared sums call, and the maps that they all use.
//
// Those programs are made at run time, when there is no compiler. So each routine here has a stub
// program that refers to it and never runs. Loading the stub has libbpf fit the routine to this
// kernel and these maps, and assembler.c then copies its instructions to where they are needed.
#include "capture/bpf_target.bpf.h"
#include "probes/record.bpf.h"
#include "sums/values.h"

enum { MOST_THREAD_IDS = 1 << 22, MOST_RAISING_ATTEMPTS = 8 };
enum { ALREADY_THERE = -17 }; // -EEXIST

// perf's marks for the parts of a call chain.
static const __u64 KERNEL_PART = -128, USER_PART = -512;

const volatile bool never;

#define ROUTINE(name, ...)                                                                         \
    SEC("raw_tp") int stub_##name(void) {                                                          \
        if (never)                                                                                 \
            asm volatile("call " #name ::: "r0", "r1", "r2", "r3", "r4", "r5");                    \
        return 0;                                                                                  \
    }                                                                                              \
    static __noinline __attribute__((used)) __u64 name(__VA_ARGS__)

typedef struct workspace {
    xp_kernel_text text;
    __u64 spare[XP_SUM_SPARE_WORDS];
} workspace;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, xp_sum_control);
} control SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, xp_thread_state);
} thread_states SEC(".maps");

// Those that xperf has not read yet, by id. It sets the sizes.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(xp_kernel_text));
} texts SEC(".maps");

// One for each source, since its program may interrupt another's.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, XP_SUM_SOURCES);
    __type(key, __u32);
    __type(value, workspace);
} cpu_workspaces SEC(".maps");

// For uprobes, whose programs can be preempted by themselves.
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, workspace);
} task_workspaces SEC(".maps");

// A bit for each thread id, since a tracepoint's field names another task only by that.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, MOST_THREAD_IDS / 64);
    __type(key, __u32);
    __type(value, __u64);
} followed_ids SEC(".maps");

static const __u64 empty_row[XP_SUM_LONGEST_ROW];

#define COUNT(counter)                                                                             \
    do {                                                                                           \
        xp_sum_control *shared = bpf_map_lookup_elem(&control, &(__u32){0});                       \
        if (shared)                                                                                \
            __sync_fetch_and_add(&shared->counter, 1);                                             \
    } while (0)

// Tasks -------------------------------------------------------------------------------------------

ROUTINE(is_measured, struct task_struct *task) {
    return is_target(task);
}

static __always_inline void note_thread_id(struct task_struct *task) {
    __u32 id = task->pid, index = id / 64;
    __u64 *word = bpf_map_lookup_elem(&followed_ids, &index), bit = 1ULL << id % 64;
    if (word && is_target(task))
        __sync_fetch_and_or(word, bit);
    else if (word)
        __sync_fetch_and_and(word, ~bit);
}

// These are attached after the programs that mark the target's tasks, and so run after them.
SEC("tp_btf/sched_process_fork")
int BPF_PROG(note_fork, struct task_struct *parent, struct task_struct *child) {
    (void)parent;
    note_thread_id(child);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(note_exec, struct task_struct *task) {
    note_thread_id(task);
    return 0;
}

SEC("iter/task")
int note_running(struct bpf_iter__task *visit) {
    struct task_struct *task = visit->task;
    if (task)
        note_thread_id(task);
    return 0;
}

ROUTINE(follows, __u64 id) {
    __u32 index = id / 64;
    const __u64 *word = id < MOST_THREAD_IDS ? bpf_map_lookup_elem(&followed_ids, &index) : NULL;
    return word ? *word >> id % 64 & 1 : 0;
}

// As tracepoints' fields have it, in any pid namespace.
ROUTINE(kernels_thread_id, struct task_struct *task) {
    return task->pid;
}

ROUTINE(own_process, struct task_struct *task) {
    return process_id(task);
}

ROUTINE(own_thread, struct task_struct *task) {
    return thread_id(task);
}

// System calls ------------------------------------------------------------------------------------

#ifdef __TARGET_ARCH_x86

struct thread_info___abi {
    __u32 status;
} KERNEL_TYPE;

struct task_struct___abi {
    struct thread_info___abi thread_info;
} KERNEL_TYPE;

static __always_inline bool in_32_bit_call(struct task_struct *task) {
    enum { TS_COMPAT = 2 };
    return ((struct task_struct___abi *)task)->thread_info.status & TS_COMPAT;
}

static __always_inline __s32 call_number(struct task_struct *task) {
    return (__s32)((struct pt_regs *)bpf_task_pt_regs(task))->orig_rax;
}

ROUTINE(call_argument, struct task_struct *task, __u64 index) {
    const volatile struct pt_regs *saved = (struct pt_regs *)bpf_task_pt_regs(task);
    __u64 native[] = {saved->rdi, saved->rsi, saved->rdx, saved->r10, saved->r8, saved->r9};
    __u64 compat[] = {saved->rbx, saved->rcx, saved->rdx, saved->rsi, saved->rdi, saved->rbp};
    return in_32_bit_call(task) ? compat[index] : native[index];
}

#else

struct thread_info___abi {
    unsigned long flags;
} KERNEL_TYPE;

struct task_struct___abi {
    struct thread_info___abi thread_info;
} KERNEL_TYPE;

struct pt_regs___abi {
    __u64 regs[31], orig_x0;
    __s32 syscallno;
} KERNEL_TYPE;

static __always_inline bool in_32_bit_call(struct task_struct *task) {
    enum { TIF_32BIT = 22 };
    return ((struct task_struct___abi *)task)->thread_info.flags >> TIF_32BIT & 1;
}

static __always_inline __s32 call_number(struct task_struct *task) {
    return ((struct pt_regs___abi *)bpf_task_pt_regs(task))->syscallno;
}

ROUTINE(call_argument, struct task_struct *task, __u64 index) {
    const volatile struct pt_regs___abi *saved = (void *)bpf_task_pt_regs(task);
    __u64 arguments[] = {saved->orig_x0, saved->regs[1], saved->regs[2],
                         saved->regs[3], saved->regs[4], saved->regs[5]};
    return arguments[index];
}

#endif

ROUTINE(is_32_bit, struct task_struct *task) {
    return in_32_bit_call(task);
}

ROUTINE(current_call, struct task_struct *task) {
    return (__s64)call_number(task);
}

struct task_struct___state {
    unsigned int __state;
} KERNEL_TYPE;

ROUTINE(sleeps_in_call, struct task_struct *task) {
    enum { INTERRUPTIBLE = 1, UNINTERRUPTIBLE = 2, IO_WORKER = 0x10, KERNEL_THREAD = 0x200000 };
    bool sleeps = ((struct task_struct___state *)task)->__state & (INTERRUPTIBLE | UNINTERRUPTIBLE);
    return sleeps && task->mm && !(task->flags & (IO_WORKER | KERNEL_THREAD)) &&
           call_number(task) >= 0;
}

// Texts -------------------------------------------------------------------------------------------

// `source` is a source's number, or negative for a uprobe.
static __always_inline workspace *workspace_for(__s64 source) {
    __u32 index = source;
    if (source >= 0)
        return bpf_map_lookup_elem(&cpu_workspaces, &index);
    return bpf_task_storage_get(&task_workspaces, bpf_get_current_task_btf(), NULL,
                                BPF_LOCAL_STORAGE_GET_F_CREATE);
}

// Hands the first `count` words to xperf, unless it is about to get them. 0 if there is no room.
static __always_inline __u64 publish(xp_kernel_text *text, __u64 count, __u64 most, __u64 hash) {
#pragma clang loop unroll(disable)
    for (__u64 i = 0; i < most && i < count; i++)
        hash = xp_text_mix(hash, text->words[i]);
    __u64 id = xp_text_id(hash);
    if (bpf_map_lookup_elem(&texts, &id))
        return id;
    long status = bpf_map_update_elem(&texts, &id, text, BPF_NOEXIST);
    if (status && (int)status != ALREADY_THERE) {
        COUNT(no_room_for_texts);
        return 0;
    }
    COUNT(new_texts);
    return id;
}

// `size` is the field's, or 0 for the largest; it has to be known to the verifier.
static __always_inline __u64 publish_string(workspace *space, const char *string, __u64 size) {
    xp_kernel_text *text = &space->text;
    size = size && size < XP_SUM_TEXT_BYTES ? size + 1 : XP_SUM_TEXT_BYTES;
    long with_nul = bpf_probe_read_kernel_str(text->words, size, string);
    if (with_nul <= 0)
        return 0;
    __u64 length = (with_nul - 1) & (XP_SUM_TEXT_BYTES - 1);
    text->words[length / 8] &= (1ULL << length % 8 * 8) - 1;
    text->chain_count = 0;
    return publish(text, length / 8 + 1, (size + 7) / 8, 0);
}

ROUTINE(field_text, const char *string, __u64 size, __s64 source) {
    workspace *space = workspace_for(source);
    return space ? publish_string(space, string, size) : 0;
}

// A thread's name seldom changes, so its state remembers the id.
ROUTINE(cached_comm_text, struct task_struct *task, xp_comm_cache *cache, __s64 source) {
    const __u64 *name = (const __u64 *)task->comm;
    __u64 first = name[0], second = name[1];
    if (cache->words[0] == first && cache->words[1] == second && cache->id)
        return cache->id;
    *cache = (xp_comm_cache){{first, second}, field_text(task->comm, sizeof task->comm, source)};
    return cache->id;
}

ROUTINE(comm_text, struct task_struct *task, __s64 source) {
    return field_text(task->comm, sizeof task->comm, source);
}

// Puts a mark and then one part of the call chain at `words`. Returns how many words that took.
static __always_inline __u64 add_chain(void *context, __u64 *words, __u64 mark, __u64 flags) {
    words[0] = mark;
    long bytes = bpf_get_stack(context, words + 1, XP_SUM_STACK_FRAMES * sizeof *words, flags);
    return bytes > 0 ? ((__u64)bytes / sizeof *words & XP_SUM_STACK_FRAMES) + 1 : 0;
}

struct task_struct___exec {
    __u64 self_exec_id;
} KERNEL_TYPE;

// The same addresses are other code in another process, and after an exec.
ROUTINE(stack_text, void *context, struct task_struct *task, __s64 source) {
    workspace *space = workspace_for(source);
    if (!space)
        return 0;
    xp_kernel_text *text = &space->text;
    text->chain_count = add_chain(context, text->words, KERNEL_PART, 0);
    __u64 in_kernel = *(volatile __u64 *)&text->chain_count;
    if (in_kernel > XP_SUM_STACK_FRAMES + 1)
        return 0;
    text->chain_count += add_chain(context, text->words + in_kernel, USER_PART, BPF_F_USER_STACK);
    text->time = bpf_ktime_get_ns();
    text->pid = process_id(task);
    text->tid = thread_id(task);
    __u64 program = xp_text_mix(text->pid, ((struct task_struct___exec *)task)->self_exec_id << 32);
    __u64 count = *(volatile __u64 *)&text->chain_count;
    return count ? publish(text, count, XP_SUM_TEXT_WORDS, program) : 0;
}

// Numbers and rows --------------------------------------------------------------------------------

ROUTINE(quotient, __s64 dividend, __s64 divisor) {
    return xp_quotient(dividend, divisor);
}

ROUTINE(remainder_of, __s64 dividend, __s64 divisor) {
    return xp_remainder(dividend, divisor);
}

// The value's octave, above XP_SUM_BUCKET_BITS bits for its bucket there. Octave 0 holds 0, and
// octave N the magnitudes from 2^(N - 1) on.
ROUTINE(bucket_of, __s64 value) {
    __u64 rest = xp_magnitude(value), octave = 64;
    if (!rest)
        return 0;
        // Moves the highest bit to the top. It has no branches, which the CPU would mispredict.
#pragma clang loop unroll(full)
    for (__u64 width = 32; width; width /= 2) {
        __u64 high = rest >> (64 - width);
        barrier_var(high);
        __u64 shift = (__u64)((__s64)(high - 1) >> 63) & width;
        rest <<= shift;
        octave -= shift;
    }
    octave |= value < 0 ? XP_SUM_NEGATIVE_OCTAVE : 0;
    return octave << XP_SUM_BUCKET_BITS | rest << 1 >> (64 - XP_SUM_BUCKET_BITS);
}

ROUTINE(new_row, void *rows, const void *key) {
    bpf_map_update_elem(rows, key, empty_row, BPF_NOEXIST);
    void *row = bpf_map_lookup_elem(rows, key);
    if (row)
        COUNT(new_rows);
    else
        COUNT(no_room_for_rows);
    return (__u64)row;
}

// Makes a word at least `value`, whatever other CPUs do to it.
ROUTINE(raise_to, __u64 *word, __u64 value) {
    __u64 seen = *word;
    for (int attempt = 0; attempt < MOST_RAISING_ATTEMPTS && seen < value; attempt++)
        seen = __sync_val_compare_and_swap(word, seen, value);
    return 0;
}

// Probes ------------------------------------------------------------------------------------------

ROUTINE(take_record, void *records) {
    return (__u64)take_probe_record(records);
}

ROUTINE(release_record, xp_probe_record *record) {
    release_probe_record(record);
    return 0;
}
