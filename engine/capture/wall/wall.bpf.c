// Accounts for all the time of the target's threads, at each of the scheduler's events.
//
// A context switch only adds to an account. A stack is taken after a wait, once its length shows
// that it is worth one: the thread has yet to return to its own code, so the stack is still the
// same.
#include "capture/stack_capture.bpf.h"
#include "capture/wall/accounts.bpf.h"

const volatile xp_wall_settings settings;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} captures SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, xp_wall_visit);
} visit_request SEC(".maps");

// Whether a CPU is running a timer. What a timer wakes was not woken by the interrupted thread.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, bool);
} in_timer SEC(".maps");

static __always_inline void *only_entry(void *map) {
    __u32 first = 0;
    return bpf_map_lookup_elem(map, &first);
}

// Reports

// If the buffer is full, the time stays in the account and goes with a later report.
static __always_inline xp_wall_capture *begin_report(account *thread, __u32 state, __u64 period,
                                                     __u64 ended) {
    xp_wall_capture *capture = bpf_ringbuf_reserve(&captures, sizeof *capture, 0);
    if (!capture) {
        __sync_fetch_and_add(&thread->unreported[state % XP_THREAD_STATES], period);
        return NULL;
    }
    capture->report = (xp_wall_report){.period = period,
                                       .ended = ended,
                                       .state = state,
                                       .pid = thread->pid,
                                       .tid = thread->tid,
                                       .cpu = bpf_get_smp_processor_id()};
    capture->kernel_frame_count = 0;
    capture->has_registers = false;
    return capture;
}

// The time comes last, since a sample has to follow the pieces of its stack.
static __always_inline void send_report(xp_wall_capture *capture) {
    capture->time = bpf_ktime_get_ns();
    bpf_ringbuf_submit(capture, BPF_RB_NO_WAKEUP);
}

static __always_inline __u32 frames_in(long bytes) {
    return bytes > 0 ? (__u32)bytes / 8 : 0;
}

static __always_inline void add_own_stack(void *context, account *thread,
                                          xp_wall_capture *capture) {
    struct task_struct *task = bpf_get_current_task_btf();
    read_registers(task, thread, capture);
    // A thread that has yet to run has nothing on its stack.
    if (thread->began == thread->born && thread->tid != thread->pid &&
        capture->report.state == XP_RUNNABLE && call_number(task) >= 0)
        capture->has_registers = false;
    thread->is_capturing = true;
    thread->last_stack = capture->report.ended;
    if (capture->has_registers)
        capture_stack(context);
    thread->is_capturing = false;
}

// Without the tracepoint at which a thread resumes, the end of its system call serves. Other waits
// have no such moment, so their stacks are taken beforehand.
static __always_inline bool takes_stack_beforehand(struct task_struct *task) {
    return !settings.sees_resume && (call_number(task) < 0 || !task->mm);
}

static __always_inline void report_due(void *context, account *thread, due_wait *due, __u32 state,
                                       __u32 recalls) {
    xp_wall_capture *capture =
        due->period ? begin_report(thread, state, due->period, due->ended) : NULL;
    due->period = 0;
    if (!capture)
        return;
    capture->report.length = due->length;
    capture->report.waker = state == XP_SLEEPING ? thread->waker : 0;
    capture->report.recalls = recalls;
    if (!recalls) {
        capture->kernel_frame_count = thread->kernel_frame_count;
        bpf_probe_read_kernel(capture->kernel_frames, sizeof capture->kernel_frames,
                              thread->kernel_frames);
        add_own_stack(context, thread, capture);
    }
    send_report(capture);
}

// The wait for a CPU that follows a wake-up has the stack of the wait before it.
static __always_inline void report_all_due(void *context, account *thread, __u32 recalls) {
    __u32 follows = thread->blocked.period ? thread->blocked_state + 1 : recalls;
    report_due(context, thread, &thread->blocked, thread->blocked_state, recalls);
    report_due(context, thread, &thread->queued, XP_RUNNABLE, follows);
}

static __always_inline void settle(account *thread, __u64 now, bool is_last) {
    for (__u32 state = 0; state < XP_THREAD_STATES; state++) {
        __u64 period = __sync_lock_test_and_set(&thread->unreported[state], 0);
        bool ends = is_last && state == XP_THREAD_STATES - 1;
        xp_wall_capture *capture = period || ends ? begin_report(thread, state, period, now) : NULL;
        if (capture) {
            capture->report.recalls = state + 1;
            capture->report.is_last = ends;
            send_report(capture);
        }
    }
}

// The scheduler's events

static __always_inline __u64 take_stretch(account *thread, __u64 now) {
    __u64 since = __sync_lock_test_and_set(&thread->since, now);
    return now > since ? now - since : 0;
}

// How much of the last `stretch` before `now` a thread spent waiting for a CPU.
static __always_inline __u64 queued_part(const account *thread, __u64 stretch, __u64 now) {
    __u64 since_woken = now - thread->woken;
    if (thread->state == XP_RUNNABLE)
        return stretch;
    if (thread->woken < thread->began || thread->woken > now)
        return 0;
    return since_woken < stretch ? since_woken : stretch;
}

static __always_inline void end_wait(account *thread, due_wait *due, __u32 state, __u64 stretch,
                                     __u64 length, __u64 ended) {
    // The rest of a long wait, whose earlier pieces have gone, is no brief one.
    __u64 period = length > stretch
                       ? stretch
                       : xp_time_to_report(&thread->unreported[state % XP_THREAD_STATES], stretch,
                                           ended - thread->born, settings.quantum);
    if (period)
        *due = (due_wait){due->period + period, ended, length};
}

static __always_inline void switch_out(void *context, struct task_struct *task, bool preempted,
                                       __u64 now, account *thread) {
    thread->unreported[XP_RUNNING] += take_stretch(thread, now);
    thread->began = now;
    thread->state = preempted ? XP_RUNNABLE : waiting_state(task);
    thread->was_stopped = scheduler_state(task) & TASK_STOPPED_OR_TRACED;
    if (scheduler_state(task) & TASK_DEAD) {
        thread->unreported[XP_SLEEPING] += thread->blocked.period;
        thread->unreported[XP_RUNNABLE] += thread->queued.period;
        settle(thread, now, true);
        bpf_task_storage_delete(&accounts, task);
    } else if (takes_stack_beforehand(task)) {
        xp_wall_capture *capture = begin_report(thread, thread->state, 0, now);
        if (capture) {
            add_own_stack(context, thread, capture);
            send_report(capture);
        }
    }
}

static __always_inline void switch_in(void *context, struct task_struct *task, __u64 now,
                                      account *thread) {
    __u32 state = thread->state == XP_RUNNING ? XP_SLEEPING : thread->state;
    __u64 stretch = take_stretch(thread, now), length = now - thread->began;
    __u64 queued = queued_part(thread, stretch, now), all_queued = queued_part(thread, length, now);
    thread->state = XP_RUNNING;
    if (state != XP_RUNNABLE) {
        thread->blocked_state = state;
        end_wait(thread, &thread->blocked, state, stretch - queued, length - all_queued,
                 now - queued);
    }
    end_wait(thread, &thread->queued, XP_RUNNABLE, queued, all_queued, now);
    if (!thread->blocked.period && !thread->queued.period)
        return;
    // Taken from outside, a kernel stack leaves out the scheduler's own functions.
    thread->kernel_frame_count =
        frames_in(bpf_get_task_stack(task, thread->kernel_frames, sizeof thread->kernel_frames, 0));
    if (takes_stack_beforehand(task))
        report_all_due(context, thread, state + 1);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *leaving, struct task_struct *coming) {
    account *left = account_of(leaving, XP_RUNNING), *come = account_of(coming, XP_RUNNABLE);
    __u64 now = left || come ? bpf_ktime_get_ns() : 0;
    if (left)
        switch_out(ctx, leaving, preempted, now, left);
    if (come)
        switch_in(ctx, coming, now, come);
    return 0;
}

static __always_inline int resume(void *context) {
    account *thread = bpf_task_storage_get(&accounts, bpf_get_current_task_btf(), NULL, 0);
    if (thread && (thread->blocked.period || thread->queued.period))
        report_all_due(context, thread, 0);
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_resume(void *context) {
    return resume(context);
}

SEC("tp_btf/sys_exit")
int on_call_exit(void *context) {
    return resume(context);
}

// So that the holder of a lock has a stack, however briefly it held it. The sample takes one
// nanosecond of the waker's time.
static __always_inline void report_waker(void *context, account *waker, __u64 now) {
    xp_wall_capture *capture = begin_report(waker, XP_RUNNING, 1, now);
    if (capture) {
        __sync_fetch_and_add(&waker->since, 1);
        add_own_stack(context, waker, capture);
        send_report(capture);
    }
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task) {
    account *thread = bpf_task_storage_get(&accounts, task, NULL, 0);
    if (!thread)
        return 0;
    struct task_struct *current = bpf_get_current_task_btf();
    account *waker = bpf_task_storage_get(&accounts, current, NULL, 0);
    const bool *by_timer = only_entry(&in_timer);
    __u64 now = thread->woken = bpf_ktime_get_ns();
    __u64 brief = thread->unreported[XP_SLEEPING];
    thread->waker = 0;
    if (!waker || waker == thread || !by_timer || *by_timer ||
        !xp_time_to_report(&brief, now - thread->began, now - thread->born, settings.quantum / 2))
        return 0;
    // Outside a system call, it has only been interrupted.
    __s32 call = call_number(current);
    if (call >= 0 || current->flags & PF_EXITING)
        thread->waker = waker->tid;
    if (call == FUTEX_CALL && !settings.waits_only && waker->last_stack < thread->began)
        report_waker(ctx, waker, now);
    return 0;
}

static __always_inline int set_in_timer(bool inside) {
    bool *flag = only_entry(&in_timer);
    if (flag)
        *flag = inside;
    return 0;
}

SEC("tp_btf/hrtimer_expire_entry")
int on_timer(void *context) {
    return set_in_timer(true);
}

SEC("tp_btf/hrtimer_expire_exit")
int on_timer_end(void *context) {
    return set_in_timer(false);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_start, struct task_struct *task) {
    if (is_target(task))
        open_account(task, XP_RUNNABLE);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task) {
    if (is_target(task))
        open_account(task, XP_RUNNING);
    return 0;
}

// A running thread's sample stands for all that it has run since its last.
SEC("perf_event")
int on_tick(void *context) {
    account *thread = account_of(bpf_get_current_task_btf(), XP_RUNNING);
    if (!thread || thread->is_capturing)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    __u64 period =
        take_stretch(thread, now) + __sync_lock_test_and_set(&thread->unreported[XP_RUNNING], 0);
    thread->state = XP_RUNNING;
    xp_wall_capture *capture = begin_report(thread, XP_RUNNING, period, now);
    if (capture) {
        capture->kernel_frame_count = frames_in(
            bpf_get_stack(context, capture->kernel_frames, sizeof capture->kernel_frames, 0));
        add_own_stack(context, thread, capture);
        send_report(capture);
    }
    return 0;
}

// Visits to all threads

static __always_inline bool is_on_cpu(struct task_struct *task) {
    return BPF_CORE_READ_BITFIELD_PROBED((struct task_struct___wall *)task, on_cpu);
}

SEC("iter/task")
int open_accounts(struct bpf_iter__task *visit) {
    struct task_struct *task = visit->task;
    if (!task || !is_target(task) || scheduler_state(task) & TASK_DEAD)
        return 0;
    account *thread = open_account(task, is_on_cpu(task) ? XP_RUNNING : waiting_state(task));
    if (thread)
        thread->was_stopped = scheduler_state(task) & TASK_STOPPED_OR_TRACED;
    return 0;
}

static __always_inline void report_piece(struct task_struct *task, account *thread, __u32 state,
                                         __u64 period, __u64 ended) {
    xp_wall_capture *capture = period ? begin_report(thread, state, period, ended) : NULL;
    if (!capture)
        return;
    capture->report.length = ended - thread->began;
    capture->report.unfinished = true;
    capture->kernel_frame_count = frames_in(
        bpf_get_task_stack(task, capture->kernel_frames, sizeof capture->kernel_frames, 0));
    read_registers(task, thread, capture);
    send_report(capture);
}

// Reports the waits that are still going on. The recorder reads their stacks.
SEC("iter/task")
int report_waiting(struct bpf_iter__task *visit) {
    struct task_struct *task = visit->task;
    const xp_wall_visit *request = only_entry(&visit_request);
    account *thread = task ? bpf_task_storage_get(&accounts, task, NULL, 0) : NULL;
    if (!thread || !request)
        return 0;
    __u64 since = thread->since, now = bpf_ktime_get_ns();
    __u32 state = thread->state;
    if (now - since >= request->least_wait && (state != XP_RUNNING || request->settles) &&
        __sync_val_compare_and_swap(&thread->since, since, now) == since) {
        __u64 queued = state == XP_RUNNING ? 0 : queued_part(thread, now - since, now);
        if (state == XP_RUNNING)
            __sync_fetch_and_add(&thread->unreported[XP_RUNNING], now - since);
        else
            report_piece(task, thread, state, now - since - queued, now - queued);
        report_piece(task, thread, XP_RUNNABLE, queued, now);
    }
    if (request->settles)
        settle(thread, now, false);
    return 0;
}
