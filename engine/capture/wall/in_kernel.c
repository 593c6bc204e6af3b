// Starts wall.bpf.c, and passes its reports on.
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bpf/btf.h>

#include "capture/stack_capture.h"
#include "capture/wall/wall.h"

extern const xp_bpf_image xp_wall_bpf;

enum { BUFFER_FOR_A_CPU = 256 << 10, LEAST_BUFFER = 8 << 20 };

// From the kernel's struct pt_regs to perf's numbers. Returns whether the program is a 32-bit one.
static bool order_registers(const __u64 *saved, uint64_t *registers) {
#if defined(__x86_64__)
    enum { SAVED_CS = 17, CODE_SEGMENT_32 = 0x23 };
    // ax, bx, cx, dx, si, di, bp, sp, ip, flags, then six segment registers, and r8 to r15.
    static const uint8_t SAVED_AT[] = {10, 5,  11, 12, 13, 14, 4, 19, 16, 18, 17, 20,
                                       20, 20, 20, 20, 9,  8,  7, 6,  3,  2,  1,  0};
    for (size_t i = 0; i < XP_LENGTH(SAVED_AT); i++)
        registers[i] = saved[SAVED_AT[i]];
    return (uint16_t)saved[SAVED_CS] == CODE_SEGMENT_32;
#else
    enum { SAVED_STATUS = 33, MODE_32 = 0x10 };
    memcpy(registers, saved, XP_MOST_SAMPLED_REGISTERS * sizeof *registers);
    return saved[SAVED_STATUS] & MODE_32;
#endif
}

static int pass_on(void *wall, void *bytes, size_t size) {
    (void)size;
    const xp_wall_capture *capture = bytes;
    xp_wall_report report = capture->report;
    xp_stopped_thread thread = {.time = capture->time,
                                .kernel_frames = (const uint64_t *)capture->kernel_frames,
                                .kernel_frame_count = capture->kernel_frame_count};
    if (capture->has_registers)
        thread.is_32_bit = order_registers(capture->registers, thread.registers);
    if (report.unfinished && capture->has_registers) {
        if (report.state != XP_RUNNABLE && xp_wall_send_blocked(wall, &report, &thread))
            return 0;
        // Its stack cannot be read while it may be running.
        report.recalls = (report.state == XP_RUNNABLE ? XP_RUNNING : report.state) + 1;
        thread = (xp_stopped_thread){.time = capture->time};
    }
    xp_wall_send(wall, &report, &thread);
    return 0;
}

void xp_wall_collect_captures(xp_wall *wall, bool visits, bool settles) {
    ring_buffer__consume(wall->captures);
    if (!visits)
        return;
    uint32_t first = 0;
    xp_wall_visit request = {.least_wait = settles ? 0 : wall->options.piece / 2,
                             .settles = settles};
    bpf_map_update_elem(xp_bpf_map_fd(&wall->bpf, "visit_request"), &first, &request, BPF_ANY);
    // If this fails, the time stays in the accounts until the threads wake.
    xp_error_free(xp_bpf_visit_tasks(&wall->bpf, "report_waiting"));
    ring_buffer__consume(wall->captures);
}

// A timer on each CPU costs a context switch nothing, as one for each thread would.
static xp_error *start_ticks(xp_wall *wall, int cpu) {
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_period = wall->options.period,
                                   .disabled = true,
                                   .exclude_idle = true};
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return xp_error_system(errno, "cannot start a timer on CPU %d", cpu);
    struct bpf_link *link =
        bpf_program__attach_perf_event(xp_bpf_program(&wall->bpf, "on_tick"), fd);
    xp_error *error = xp_bpf_keep_link(&wall->bpf, link, "on_tick");
    if (error)
        close(fd);
    return error;
}

static uint32_t buffer_size(size_t cpu_count) {
    uint32_t size = LEAST_BUFFER;
    while (size < cpu_count * BUFFER_FOR_A_CPU)
        size *= 2;
    return size;
}

xp_error *xp_wall_load(xp_wall *wall, const xp_stack_capture *capture, const xp_bpf_target *target,
                       size_t cpu_count) {
    xp_bpf *bpf = &wall->bpf;
    xp_error *error = xp_bpf_open(bpf, &xp_wall_bpf);
    if (error || !capture) {
        xp_bpf_close(bpf);
        return error
                   ? error
                   : xp_error_new("this kernel cannot copy stacks with BPF; that takes Linux 5.17");
    }
    wall->from_exec = target->from_exec;
    wall->sees_resume = libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0;
    xp_wall_settings settings = {wall->options.period, wall->options.waits_only, wall->sees_resume};
    xp_bpf_set(bpf, "settings", &settings, sizeof settings);
    xp_bpf_skip(bpf, wall->sees_resume ? "on_call_exit" : "on_resume");
    if (wall->options.waits_only)
        xp_bpf_skip(bpf, "on_tick");
    bpf_map__set_max_entries(xp_bpf_map(bpf, "captures"), buffer_size(cpu_count));
    xp_stack_capture_share(capture, bpf);
    error = xp_bpf_load(bpf, target);
    if (!error) {
        wall->captures = ring_buffer__new(xp_bpf_map_fd(bpf, "captures"), pass_on, wall, NULL);
        error = wall->captures ? NULL : xp_error_system(errno, "cannot map a BPF buffer");
    }
    if (error)
        xp_bpf_close(bpf);
    return error;
}

xp_error *xp_wall_attach(xp_wall *wall, const int *cpus, size_t cpu_count) {
    const char *resume = wall->sees_resume ? "on_resume" : "on_call_exit";
    const char *programs[] = {"on_timer_end", "on_timer", resume,   "on_switch",
                              "on_waking",    "on_start", "on_exec"};
    xp_error *error = NULL;
    for (size_t i = 0; !error && i < XP_LENGTH(programs); i++)
        error = xp_bpf_attach(&wall->bpf, programs[i]);
    for (size_t i = 0; !error && !wall->options.waits_only && i < cpu_count; i++)
        error = start_ticks(wall, cpus[i]);
    return error || wall->from_exec ? error : xp_bpf_visit_tasks(&wall->bpf, "open_accounts");
}
