#include "capture/stack_capture.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "capture/unwinding.h"

extern const xp_bpf_image xp_sampled_stacks_bpf, xp_traced_stacks_bpf, xp_cpu_stacks_bpf;

enum { SCRATCHES_FOR_A_CPU = 4, MOST_HINTS = 1 << 14, MOST_WALKED_THREADS = 1 << 13 };

static const char *const SHARED_MAPS[] = {"stack_rings",       "stack_scratches", "stack_hints",
                                          "runtime_processes", "frame_walks",     "walk_memories"};
static const char *const PROGRAMS[] = {[XP_AT_SAMPLE] = "capture_at_sample",
                                       [XP_AT_TRACEPOINT] = "capture_at_tracepoint",
                                       [XP_AT_PROBE] = "capture_at_probe"};

struct xp_stack_capture {
    xp_bpf sampled; // owns the maps
    xp_bpf traced, on_cpus;
};

void xp_stack_capture_share(const xp_stack_capture *capture, xp_bpf *bpf) {
    for (size_t i = 0; i < XP_LENGTH(SHARED_MAPS); i++)
        bpf_map__reuse_fd(xp_bpf_map(bpf, SHARED_MAPS[i]),
                          xp_bpf_map_fd(&capture->sampled, SHARED_MAPS[i]));
    xp_bpf_set(bpf, "xp_captures_stacks", &(bool){true}, sizeof(bool));
}

static void skip_unless_wanted(xp_bpf *bpf, unsigned points, xp_capture_point point) {
    if (!(points >> point & 1))
        xp_bpf_skip(bpf, PROGRAMS[point]);
}

static xp_error *load_sampled(xp_stack_capture *capture) {
    xp_bpf *bpf = &capture->sampled;
    xp_error *error = xp_bpf_open(bpf, &xp_sampled_stacks_bpf);
    if (error)
        return error;
    bpf_map__set_max_entries(xp_bpf_map(bpf, "stack_scratches"),
                             SCRATCHES_FOR_A_CPU * libbpf_num_possible_cpus());
    bpf_map__set_max_entries(xp_bpf_map(bpf, "stack_hints"), MOST_HINTS);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "runtime_processes"), XP_MOST_RUNTIME_PROCESSES);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "frame_walks"), XP_MOST_FRAME_WALKS);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "walk_memories"), MOST_WALKED_THREADS);
    xp_bpf_set(bpf, "xp_captures_stacks", &(bool){true}, sizeof(bool));
    return xp_bpf_load(bpf, NULL);
}

xp_error *xp_stack_capture_trace(xp_stack_capture *capture, unsigned points,
                                 const xp_bpf_target *target) {
    if (!(points & ~(1 << XP_AT_SAMPLE)))
        return NULL;
    xp_error *error = xp_bpf_open(&capture->traced, &xp_traced_stacks_bpf);
    if (error)
        return error;
    xp_stack_capture_share(capture, &capture->traced);
    skip_unless_wanted(&capture->traced, points, XP_AT_TRACEPOINT);
    skip_unless_wanted(&capture->traced, points, XP_AT_PROBE);
    return xp_bpf_load(&capture->traced, target);
}

xp_error *xp_stack_capture_new(xp_stack_capture **made) {
    xp_stack_capture *capture = xp_alloc(1, sizeof *capture);
    xp_error *error = load_sampled(capture);
    if (error)
        xp_stack_capture_free(capture);
    else
        *made = capture;
    return error;
}

void xp_stack_capture_serve(xp_stack_capture *capture, xp_unwinding *unwinding) {
    xp_unwinding_send_hints(unwinding, xp_bpf_map_fd(&capture->sampled, "stack_hints"));
    xp_runtime_set *runtimes = xp_unwinding_runtimes(unwinding);
    runtimes->processes_fd = xp_bpf_map_fd(&capture->sampled, "runtime_processes");
    runtimes->walks_fd = xp_bpf_map_fd(&capture->sampled, "frame_walks");
}

void xp_stack_capture_free(xp_stack_capture *capture) {
    xp_bpf_close(&capture->on_cpus);
    xp_bpf_close(&capture->traced);
    xp_bpf_close(&capture->sampled);
    free(capture);
}

xp_error *xp_stack_capture_set_ring(xp_stack_capture *capture, int cpu, int fd) {
    if (bpf_map_update_elem(xp_bpf_map_fd(&capture->sampled, "stack_rings"), &cpu, &fd, BPF_ANY) !=
        0)
        return xp_error_system(errno, "cannot send stacks to the buffer of CPU %d", cpu);
    return NULL;
}

static xp_error *attach(const xp_bpf *bpf, const char *name, int counter) {
    int program = bpf_program__fd(xp_bpf_program(bpf, name));
    // A tracepoint that is recorded twice has the program already.
    if (ioctl(counter, PERF_EVENT_IOC_SET_BPF, program) != 0 && errno != EEXIST)
        return xp_error_system(errno, "cannot attach the BPF program that copies stacks");
    return NULL;
}

xp_error *xp_stack_capture_attach(xp_stack_capture *capture, xp_capture_point point, int counter) {
    return attach(point == XP_AT_SAMPLE ? &capture->sampled : &capture->traced, PROGRAMS[point],
                  counter);
}

xp_error *xp_stack_capture_attach_on_cpu(xp_stack_capture *capture, const xp_bpf_target *target,
                                         int counter) {
    if (!capture->on_cpus.object) {
        xp_error *error = xp_bpf_open(&capture->on_cpus, &xp_cpu_stacks_bpf);
        if (error)
            return error;
        xp_stack_capture_share(capture, &capture->on_cpus);
        if ((error = xp_bpf_load(&capture->on_cpus, target)))
            return error;
    }
    return attach(&capture->on_cpus, "capture_on_cpu", counter);
}
