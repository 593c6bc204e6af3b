// Loads and attaches fetch.bpf.h.
#include "xperf/fetcher.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "capture/stack_capture.h"
#include "probes/record_layout.h"

extern const xp_bpf_image xp_fetch_bpf, xp_fetch_sleeping_bpf, xp_fetch_files_bpf;

enum { MOST_MARKS = 16384, MOST_DEFERRED = 4096 };

struct xp_fetcher {
    xp_bpf bpf;
    xp_fetch_plan plan;
    char *name;
    const char *fetching, *writing; // the programs
};

bool xp_fetcher_may_sleep(xp_probe_source source) {
    static const struct bpf_insn empty[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                            {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
    int program =
        bpf_prog_load(source == XP_FROM_REGISTERS ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_TRACEPOINT,
                      NULL, "Dual MIT/GPL", empty, XP_LENGTH(empty), &options);
    return program >= 0 && close(program) == 0;
}

static bool is_at_function(const xp_fetcher *self) {
    return self->plan.source == XP_FROM_FUNCTION_ENTRY ||
           self->plan.source == XP_FROM_FUNCTION_EXIT;
}

static xp_error *choose_programs(xp_fetcher *self) {
    static const char *const by_source[][2] = {
        [XP_FROM_REGISTERS] = {"fetch_at_probe", "write_at_probe"},
        [XP_FROM_TRACEPOINT] = {"fetch_at_tracepoint", "write_at_tracepoint"},
        [XP_FROM_FUNCTION_ENTRY] = {"serve_function", "serve_function"},
    };
    size_t chosen = is_at_function(self) ? XP_FROM_FUNCTION_ENTRY : self->plan.source;
    self->fetching = by_source[chosen][0];
    self->writing = by_source[chosen][1];
    for (size_t i = 0; i < XP_LENGTH(by_source); i++) {
        if (i != chosen)
            xp_bpf_skip(&self->bpf, by_source[i][0]);
        if (i != chosen || self->plan.only_gates)
            xp_bpf_skip(&self->bpf, by_source[i][1]);
    }
    if (!self->plan.may_defer) {
        xp_bpf_skip(&self->bpf, "retry_after_fault");
        xp_bpf_skip(&self->bpf, "retry_at_exit");
    }
    struct bpf_program *program = xp_bpf_program(&self->bpf, self->fetching);
    if (self->plan.may_sleep)
        bpf_program__set_flags(program, BPF_F_SLEEPABLE);
    if (self->plan.source == XP_FROM_FUNCTION_EXIT)
        bpf_program__set_expected_attach_type(program, BPF_TRACE_FEXIT);
    if (is_at_function(self) && bpf_program__set_attach_target(program, 0, self->name) != 0)
        return xp_error_new("the kernel has no function named %s", self->name);
    return NULL;
}

static void size_maps(xp_fetcher *self, const xp_fetcher_options *options) {
    const xp_bpf *bpf = &self->bpf;
    int cpus = libbpf_num_possible_cpus();
    bpf_map__set_max_entries(xp_bpf_map(bpf, "steps"), options->step_count);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "places"), options->place_count);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "marks"), self->plan.uses_marks ? MOST_MARKS : 1);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "deferred"), self->plan.may_defer ? MOST_DEFERRED : 1);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "outputs"), cpus);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "predicates"), self->plan.predicate_count + 1);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "records"), cpus * XP_RECORDS_PER_CPU);
    // A string may start anywhere within the capacity.
    bpf_map__set_value_size(xp_bpf_map(bpf, "records"),
                            sizeof(xp_probe_record) + self->plan.capacity + XP_LONGEST_STRING + 8);
}

static void fill_maps(xp_fetcher *self, const xp_fetcher_options *options) {
    int steps = xp_bpf_map_fd(&self->bpf, "steps"), places = xp_bpf_map_fd(&self->bpf, "places");
    for (uint32_t i = 0; i < options->step_count; i++)
        bpf_map_update_elem(steps, &i, &options->steps[i], BPF_ANY);
    for (size_t i = 0; i < options->place_count; i++)
        bpf_map_update_elem(places, &options->places[i].key, &options->places[i], BPF_ANY);
    for (uint32_t i = 0; i < self->plan.predicate_count; i++)
        bpf_map_update_elem(xp_bpf_map_fd(&self->bpf, "predicates"), &i, &options->predicates[i],
                            BPF_ANY);
}

static const xp_bpf_image *image_for(const xp_fetch_plan *plan) {
    for (uint32_t i = 0; i < plan->field_count; i++)
        if (plan->fields[i].kind == XP_FETCH_FILE_STRING)
            return &xp_fetch_files_bpf;
    return plan->may_sleep ? &xp_fetch_sleeping_bpf : &xp_fetch_bpf;
}

xp_error *xp_fetcher_load(const xp_fetcher_options *options, const xp_bpf_target *target,
                          xp_fetcher **fetcher) {
    xp_fetcher *self = xp_alloc(1, sizeof *self);
    self->plan = options->plan;
    self->name = xp_strdup(options->name ? options->name : "");
    xp_error *error = xp_bpf_open(&self->bpf, image_for(&self->plan));
    error = error ? error : choose_programs(self);
    if (!error) {
        xp_bpf_set(&self->bpf, "plan", &self->plan, sizeof self->plan);
        size_maps(self, options);
        if (options->stacks)
            xp_stack_capture_share(options->stacks, &self->bpf);
        error = xp_bpf_load(&self->bpf, target);
    }
    if (error) {
        xp_fetcher_free(self);
        return error;
    }
    fill_maps(self, options);
    *fetcher = self;
    return NULL;
}

void xp_fetcher_free(xp_fetcher *self) {
    xp_bpf_close(&self->bpf);
    free(self->name);
    free(self);
}

static xp_error *attach_to_counter(int counter, int program) {
    if (ioctl(counter, PERF_EVENT_IOC_SET_BPF, program) != 0)
        return xp_error_system(errno, "cannot attach a BPF program to the probe");
    return NULL;
}

static int program_fd(const xp_fetcher *self, const char *name) {
    return bpf_program__fd(xp_bpf_program(&self->bpf, name));
}

xp_error *xp_fetcher_attach(xp_fetcher *self, int counter) {
    return is_at_function(self) ? xp_bpf_attach(&self->bpf, self->fetching)
                                : attach_to_counter(counter, program_fd(self, self->fetching));
}

static xp_error *attach_retries(xp_fetcher *self) {
    struct bpf_link *link = bpf_program__attach_tracepoint(
        xp_bpf_program(&self->bpf, "retry_at_exit"), "syscalls", self->name);
    xp_error *error = xp_bpf_keep_link(&self->bpf, link, "retry_at_exit");
    return error ? error : xp_bpf_attach(&self->bpf, "retry_after_fault");
}

xp_error *xp_fetcher_start(xp_fetcher *self, int counter, int program) {
    xp_error *error = NULL;
    if (!self->plan.only_gates && !is_at_function(self))
        error = attach_to_counter(counter, program < 0 ? program_fd(self, self->writing) : program);
    if (!error && self->plan.may_defer)
        error = attach_retries(self);
    // Until now nothing would have released a record.
    if (!error)
        bpf_map_update_elem(xp_bpf_map_fd(&self->bpf, ".bss"), &(uint32_t){0},
                            &(xp_fetch_state){.started = true}, BPF_ANY);
    return error;
}

xp_error *xp_fetcher_set_output(xp_fetcher *self, int cpu, int output) {
    int map = xp_bpf_map_fd(&self->bpf, "outputs");
    if (bpf_map_update_elem(map, &cpu, &output, BPF_ANY) != 0)
        return xp_error_system(errno, "cannot send a probe's samples to CPU %d's buffer", cpu);
    return NULL;
}

int xp_fetcher_records(const xp_fetcher *self) {
    return xp_bpf_map_fd(&self->bpf, "records");
}

xp_fetch_totals xp_fetcher_totals(const xp_fetcher *self) {
    xp_fetch_state now = {0};
    bpf_map_lookup_elem(xp_bpf_map_fd(&self->bpf, ".bss"), &(uint32_t){0}, &now);
    return now.totals;
}
