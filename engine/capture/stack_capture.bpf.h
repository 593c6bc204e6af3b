#pragma once
// Sends the live part of the current thread's stack to the recorder, for the sample that the thread
// takes next. Call `capture_stack` just before that sample is written, in a program that does not
// sleep. It does nothing unless the loader has called xp_stack_capture_share.
//
// Nothing is unwound here. The work is to know where the stack ends, and which other stacks the
// thread came from: a signal handler may have its own, and Go moves between two. In a process that
// runs a language's runtime, that runtime's frames are sent as well.

#include "capture/bpf_kernel.bpf.h"
#include "capture/captured_stack.h"
#include "xperf/frame_walk.h"

enum { STACK_PAGE = 4096, PIECE_PAGES = 7, PIECE_BYTES = PIECE_PAGES * STACK_PAGE };
enum {
    MOST_STACK_PAGES = 1 << 14,
    MAIN_STACK_ROOM = 128 << 20, // the kernel maps nothing else this close below the first stack
    SURE_THREAD_REACH = 64 << 10,
    USUAL_THREAD_STACK = 8 << 20,
    UNSURE_REACH = 512 << 10,
    SKIMPED_REACH = 32 << 10,
    SKIMPED_STEPS = 500,
    SLOW_CAPTURE_NS = 20000,
    CREDIT_NS = 400000000,
    SCRATCH_SLOTS = 4, // a program can be interrupted by another, and a uprobe's can be preempted
};

const volatile bool xp_captures_stacks;

typedef struct stack_capture walk_host;
static bool walk_read(walk_host *self, void *into, __u32 size, __u64 address);
static char *walk_room(walk_host *self, __u32 size);
static void walk_keep(walk_host *self, __u32 size);
#include "capture/walk_step.h"

typedef struct stack_scratch {
    __u64 busy;
    __u64 paid_until; // see pay_for_capture
    walk_state walk;
    xp_captured_piece piece;
    // The verifier cannot tell that a large item is never put near the end.
    char bytes[PIECE_BYTES + XP_LONGEST_WALK_FIELD + 64];
} stack_scratch;

// The loader gives these their sizes.
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} stack_rings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, stack_scratch);
} stack_scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, xp_stack_hint_key);
    __type(value, xp_stack_hint);
} stack_hints SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, xp_runtime_key);
    __type(value, xp_runtime_process);
} runtime_processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, xp_frame_walk);
} frame_walks SEC(".maps");

// By thread: the walk's XP_WALK_REMEMBERED.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, __u64);
    __type(value, __u64);
} walk_memories SEC(".maps");

struct mm_struct___stacks {
    unsigned long start_code, end_code, start_stack;
} KERNEL_TYPE;

struct vm_area_struct___stacks {
    unsigned long vm_end;
} KERNEL_TYPE;

struct thread_struct___stacks {
#ifdef __TARGET_ARCH_x86
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } uw;
#endif
} KERNEL_TYPE;

struct task_struct___stacks {
    struct mm_struct___stacks *mm;
    unsigned long sas_ss_sp, sas_ss_size;
    struct thread_struct___stacks thread;
} KERNEL_TYPE;

#ifdef __TARGET_ARCH_x86
typedef struct pt_regs user_registers;
#define STACK_POINTER rsp
#define FRAME_POINTER rbp
#define GO_REGISTER r14
#define THREAD_POINTER thread.fsbase
enum { CONTEXT_SP_AT = 160 }; // in a ucontext
#else
typedef struct user_pt_regs user_registers;
#define STACK_POINTER sp
#define FRAME_POINTER regs[29]
#define GO_REGISTER regs[28]
#define THREAD_POINTER thread.uw.tp_value
enum { CONTEXT_SP_AT = 432 };
#endif

typedef struct stack_range {
    __u64 start, end;
} stack_range;

// One sample's capture.
typedef struct stack_capture {
    void *context;
    stack_scratch *scratch;
    stack_range left; // of the range that is being copied
    stack_range hole;
    const xp_frame_walk *walk;
    bool failed;
} stack_capture;

static __always_inline struct task_struct___stacks *current_stacks_task(void) {
    return (void *)bpf_get_current_task_btf();
}

// 0 where there is no memory.
static __always_inline __u64 user_word(__u64 address) {
    __u64 word;
    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

static __always_inline __u64 kernel_word(const void *address) {
    __u64 word;
    bpf_probe_read_kernel(&word, sizeof word, address);
    return word;
}

static __always_inline user_registers *current_user_registers(void) {
    return (user_registers *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

static __always_inline bool range_holds(stack_range range, __u64 address) {
    return address >= range.start && address < range.end;
}

static __always_inline void send_piece(stack_capture *self) {
    xp_captured_piece *piece = &self->scratch->piece;
    __u64 size = piece->size;
    if (size > PIECE_BYTES || bpf_perf_event_output(self->context, &stack_rings, BPF_F_CURRENT_CPU,
                                                    piece, sizeof *piece + size) != 0)
        self->failed = true;
    piece->flags &= ~XP_PIECE_FIRST;
    piece->index++;
    piece->size = 0;
}

// A page that is not in memory has never been written, so it holds no frame's return address.
static long copy_page(__u64 index, stack_capture *self) {
    xp_captured_piece *piece = &self->scratch->piece;
    if (range_holds(self->hole, self->left.start))
        self->left.start = self->hole.end;
    __u64 start = self->left.start, size = STACK_PAGE - start % STACK_PAGE;
    if (start >= self->left.end || self->failed)
        return 1;
    if (size > self->left.end - start)
        size = self->left.end - start;
    if (piece->size &&
        (piece->size > PIECE_BYTES - STACK_PAGE || piece->address + piece->size != start))
        send_piece(self);
    if (!piece->size)
        piece->address = start;
    __u64 used = piece->size;
    self->left.start += size;
    asm volatile(""
                 : "+r"(size),
                   "+r"(used)); // or the compiler drops the tests that the verifier needs
    if (used > PIECE_BYTES - STACK_PAGE || size > STACK_PAGE)
        return 1;
    if (bpf_probe_read_user(self->scratch->bytes + used, size, (void *)start) == 0)
        piece->size += size;
    return 0;
}

static long note_mapping_end(struct task_struct *task, struct vm_area_struct___stacks *mapping,
                             __u64 *end) {
    *end = mapping->vm_end;
    return 0;
}

// Where the stack that holds `sp` ends, if it is the process's first or a thread's own. The C
// libraries put a thread's own data just above its stack. Else 0, and a bound in `reach`.
static __always_inline __u64 known_top(__u64 sp, __u64 *reach) {
    struct task_struct___stacks *task = current_stacks_task();
    __u64 first_top = task->mm->start_stack + 16, thread_data = task->THREAD_POINTER;
    *reach = sp + UNSURE_REACH;
    if (first_top - sp < MAIN_STACK_ROOM)
        return first_top;
    if (thread_data - sp < SURE_THREAD_REACH)
        return thread_data;
    __u64 mapping_end = 0;
    bpf_find_vma(bpf_get_current_task_btf(), sp, note_mapping_end, &mapping_end, 0);
    if (mapping_end && mapping_end < *reach)
        *reach = mapping_end;
    // The mappings cannot be looked at while they are being changed.
    if (!mapping_end)
        mapping_end = sp + USUAL_THREAD_STACK;
    bool is_first_thread = (__u32)bpf_get_current_pid_tgid() == bpf_get_current_pid_tgid() >> 32;
    return !is_first_thread && sp < thread_data && thread_data < mapping_end ? thread_data : 0;
}

// The stacks that one capture copies, in this order. `end` is 0 where it is not yet known.
typedef struct stack_list {
    stack_range signal, current, goroutine, system;
} stack_list;

// Go's runtime keeps these words at the same places in every release since 1.18, but for one.
enum { G_STACK = 0, G_THREAD = 48, G_SAVED_SP = 56, M_SYSTEM_G = 0 };
enum { M_CURRENT_G = 192, M_CURRENT_G_SINCE_1_25 = 184 };

// The runtime's record of the thread, or 0 if `g` is no goroutine.
static __always_inline __u64 go_thread_of(__u64 g) {
    enum { LOWEST_ADDRESS = 1 << 16 };
    __u64 thread = g > LOWEST_ADDRESS && g % 8 == 0 ? user_word(g + G_THREAD) : 0;
    __u64 system = thread > LOWEST_ADDRESS ? user_word(thread + M_SYSTEM_G) : 0;
    return system > LOWEST_ADDRESS && user_word(system + G_THREAD) == thread ? thread : 0;
}

static __always_inline stack_range go_stack_of(__u64 g) {
    stack_range stack;
    bpf_probe_read_user(&stack, sizeof stack, (void *)(g + G_STACK));
    return stack;
}

// A goroutine runs C and parts of the runtime on its thread's stack, and C may call back.
static __always_inline void find_go_stacks(stack_list *stacks) {
#ifdef __TARGET_ARCH_x86
    __u64 thread_data = current_stacks_task()->THREAD_POINTER;
    __u64 g = thread_data ? user_word(thread_data - 8) : 0;
#else
    __u64 g = kernel_word(&current_user_registers()->GO_REGISTER);
#endif
    __u64 thread = go_thread_of(g), sp = stacks->current.start;
    if (!thread)
        return;
    __u64 system = user_word(thread + M_SYSTEM_G), running = user_word(thread + M_CURRENT_G);
    if (!running || user_word(running + G_THREAD) != thread)
        running = user_word(thread + M_CURRENT_G_SINCE_1_25);
    stack_range own = go_stack_of(system), goroutine = {0};
    if (running && user_word(running + G_THREAD) == thread)
        goroutine = go_stack_of(running);
    if (range_holds(goroutine, sp)) {
        stacks->current.end = goroutine.end;
        stacks->system = (stack_range){user_word(system + G_SAVED_SP), own.end};
        return;
    }
    // The runtime calls the vDSO with no note of where the goroutine's stack had got to.
    __u64 saved = g == running ? goroutine.start : user_word(running + G_SAVED_SP);
    if (range_holds(goroutine, saved))
        stacks->goroutine = (stack_range){saved & ~15, goroutine.end};
    // A thread that C started has frames above those that Go knows of.
    if (range_holds(own, sp) && current_stacks_task()->THREAD_POINTER - sp >= SURE_THREAD_REACH)
        stacks->current.end = own.end;
}

// The kernel puts a ucontext near the top of a signal stack, and it names that stack.
static long find_interrupted_sp(__u64 index, stack_list *stacks) {
    enum { CONTEXT_STACK_AT = 16 };
    __u64 context = (stacks->signal.end & ~15) - CONTEXT_SP_AT - 16 * (index + 1);
    if (user_word(context + CONTEXT_STACK_AT) != current_stacks_task()->sas_ss_sp)
        return context < stacks->signal.start;
    stacks->current.start = user_word(context + CONTEXT_SP_AT);
    return 1;
}

static __always_inline void find_signal_stack(stack_list *stacks) {
    enum { MOST_SIGNAL_FRAME = 16 << 10 };
    struct task_struct___stacks *task = current_stacks_task();
    __u64 sp = stacks->current.start;
    if (sp - task->sas_ss_sp >= task->sas_ss_size)
        return;
    stacks->signal = (stack_range){sp, task->sas_ss_sp + task->sas_ss_size};
    stacks->current.start = 0;
    bpf_loop(MOST_SIGNAL_FRAME / 16, find_interrupted_sp, stacks, 0);
}

// Gives the stack that the thread is on its end, and any hole in it.
static __always_inline __u32 bound_current_stack(stack_range *stack, stack_range *hole) {
    xp_stack_hint_key key = {stack->start >> XP_HINT_PAGE_BITS, bpf_get_current_pid_tgid() >> 32};
    const xp_stack_hint *hint = bpf_map_lookup_elem(&stack_hints, &key);
    if (hint && (!hint->guard_at || user_word(hint->guard_at) == hint->guard)) {
        stack->end = hint->top;
        *hole = (stack_range){hint->hole_start, hint->hole_end};
        return XP_PIECE_HINTED;
    }
    __u64 reach = 0;
    if (!stack->end)
        stack->end = known_top(stack->start, &reach);
    if (stack->end)
        return 0;
    stack->end = reach;
    return XP_PIECE_UNSURE | (reach - stack->start == UNSURE_REACH ? XP_PIECE_TRUNCATED : 0);
}

// Global, so that the verifier goes through it only once.
__noinline int find_stacks(stack_list *stacks, stack_range *hole) {
    if (!stacks || !hole)
        return 0;
    stack_list found = *stacks;
    find_signal_stack(&found);
    if (found.current.start)
        find_go_stacks(&found);
    *stacks = found;
    return found.current.start ? bound_current_stack(&stacks->current, hole) : 0;
}

static __always_inline stack_scratch *take_scratch(void) {
    for (__u32 slot = 0; slot < SCRATCH_SLOTS; slot++) {
        __u32 index = bpf_get_smp_processor_id() * SCRATCH_SLOTS + slot;
        stack_scratch *scratch = bpf_map_lookup_elem(&stack_scratches, &index);
        if (scratch && __sync_val_compare_and_swap(&scratch->busy, 0, 1) == 0)
            return scratch;
    }
    return NULL;
}

static __always_inline void copy_stacks(stack_capture *self, stack_list *stacks, bool skimps) {
    stack_range *current = &stacks->current;
    if (skimps &&
        current->end - current->start - (self->hole.end - self->hole.start) > SKIMPED_REACH) {
        current->end = current->start + SKIMPED_REACH;
        self->scratch->piece.flags |= XP_PIECE_SKIMPED;
    }
    self->left = stacks->signal;
    bpf_loop(MOST_STACK_PAGES, copy_page, self, 0);
    self->left = *current;
    bpf_loop(MOST_STACK_PAGES, copy_page, self, 0);
    self->left = stacks->goroutine.end ? stacks->goroutine : stacks->system;
    bpf_loop(self->left.start ? UNSURE_REACH / STACK_PAGE : 0, copy_page, self, 0);
}

static __always_inline bool walk_read(walk_host *self, void *into, __u32 size, __u64 address) {
    return bpf_probe_read_user(into, size, (void *)address) == 0;
}

static __always_inline char *walk_room(walk_host *self, __u32 size) {
    enum { MOST_PIECES = 1024 };
    xp_captured_piece *piece = &self->scratch->piece;
    if (piece->size + size > PIECE_BYTES)
        send_piece(self);
    __u64 used = piece->size;
    asm volatile("" : "+r"(used));
    if (used > PIECE_BYTES || self->failed || piece->index > MOST_PIECES)
        return NULL;
    return self->scratch->bytes + used;
}

static __always_inline void walk_keep(walk_host *self, __u32 size) {
    self->scratch->piece.size += size;
}

static long take_walk_step(__u64 index, stack_capture *self) {
    step_walk(self, self->walk, &self->scratch->walk);
    return self->scratch->walk.end != WALK_RUNNING;
}

static __always_inline void walk_frames(stack_capture *self, bool skimps) {
    struct task_struct___stacks *task = current_stacks_task();
    xp_runtime_key key = {task->mm->start_code, task->mm->end_code, task->mm->start_stack};
    const xp_runtime_process *process = bpf_map_lookup_elem(&runtime_processes, &key);
    if (!process || !(self->walk = bpf_map_lookup_elem(&frame_walks, &(__u32){process->walk})))
        return;
    xp_captured_piece *piece = &self->scratch->piece;
    walk_state *state = &self->scratch->walk;
    send_piece(self);
    piece->flags |= XP_PIECE_FRAMES;
    piece->address = process->base;
    piece->walk = process->walk;

    __u64 thread = bpf_get_current_pid_tgid();
    const __u64 *memory = bpf_map_lookup_elem(&walk_memories, &thread);
    __u64 remembered = memory ? *memory : 0;
    state->next = state->end = WALK_RUNNING;
    state->registers[XP_WALK_BASE] = process->base;
    state->registers[XP_WALK_THREAD_POINTER] = task->THREAD_POINTER;
    state->registers[XP_WALK_STACK_POINTER] = piece->sp;
    state->registers[XP_WALK_FRAME_POINTER] = kernel_word(&current_user_registers()->FRAME_POINTER);
    state->registers[XP_WALK_REMEMBERED] = remembered;
    bpf_loop(skimps ? SKIMPED_STEPS : MOST_WALK_STEPS, take_walk_step, self, 0);
    if (state->registers[XP_WALK_REMEMBERED] != remembered)
        bpf_map_update_elem(&walk_memories, &thread, &state->registers[XP_WALK_REMEMBERED],
                            BPF_ANY);
    if (state->end != WALK_STOPPED)
        piece->flags |= XP_PIECE_WALK_FAILED | (skimps ? XP_PIECE_SKIMPED : 0);
}

// A stack of megabytes takes longer to copy than a sampling period lasts. So slow captures may take
// a quarter of a CPU's time, after a first burst, and are kept short beyond that.
static __always_inline void pay_for_capture(stack_scratch *scratch, __u64 began) {
    __u64 took = bpf_ktime_get_ns() - began;
    if (scratch->paid_until + CREDIT_NS < began)
        scratch->paid_until = began - CREDIT_NS;
    if (took > SLOW_CAPTURE_NS)
        scratch->paid_until += 4 * took;
}

// `sp` is the stack pointer among the user's registers in the sample.
static __always_inline void capture_stack_at(void *context, __u64 sp, __u64 sample_time) {
    if (!xp_captures_stacks || !sp || !current_stacks_task()->mm)
        return;
    stack_list stacks = {.current.start = sp};
    stack_range hole = {0};
    __u32 flags = find_stacks(&stacks, &hole);
    stack_capture self = {.context = context, .scratch = take_scratch(), .hole = hole};
    if (!self.scratch)
        return;
    self.scratch->piece = (xp_captured_piece){.sp = sp,
                                              .sample_time = sample_time,
                                              .flags = XP_PIECE_FIRST | flags,
                                              .process = bpf_get_current_pid_tgid() >> 32};
    __u64 began = bpf_ktime_get_ns();
    bool skimps = began < self.scratch->paid_until;
    copy_stacks(&self, &stacks, skimps);
    walk_frames(&self, skimps);
    self.scratch->piece.flags |= XP_PIECE_LAST;
    if (!self.failed)
        send_piece(&self);
    pay_for_capture(self.scratch, began);
    self.scratch->busy = 0;
}

static __always_inline void capture_stack(void *context) {
    capture_stack_at(context, kernel_word(&current_user_registers()->STACK_POINTER), 0);
}
