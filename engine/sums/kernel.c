// Makes the maps and programs that sum in the kernel, attaches them, and takes them down.
#include "sums/kernel.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

extern const xp_bpf_image xp_routines_bpf, xp_file_routines_bpf;

enum { MOST_TEXTS = 65536, MOST_RESERVED_TEXTS = 8192, COMM_BYTES = 16, LOG_BYTES = 16 << 20 };

typedef struct trigger_kind {
    const char *name, *raw_tracepoint;
    enum bpf_prog_type type;
} trigger_kind;

static const trigger_kind kinds[] = {
    [XP_ON_TRACEPOINT] = {"xp_tracepoint", NULL, BPF_PROG_TYPE_TRACEPOINT},
    [XP_ON_SYSCALL_ENTER] = {"xp_sys_enter", "sys_enter", BPF_PROG_TYPE_RAW_TRACEPOINT},
    [XP_ON_SYSCALL_EXIT] = {"xp_sys_exit", "sys_exit", BPF_PROG_TYPE_RAW_TRACEPOINT},
    [XP_ON_WAITING_THREAD] = {"xp_waiting", NULL, BPF_PROG_TYPE_TRACING},
    [XP_ON_PROBE] = {"xp_probe", NULL, BPF_PROG_TYPE_KPROBE},
    [XP_ON_FETCHED_TRACEPOINT] = {"xp_fetched", NULL, BPF_PROG_TYPE_TRACEPOINT},
    [XP_ON_THREAD_EXIT] = {"xp_thread_exit", "sched_process_exit", BPF_PROG_TYPE_RAW_TRACEPOINT},
    [XP_ON_REMAINING_THREAD] = {"xp_remaining", NULL, BPF_PROG_TYPE_TRACING},
};

static bool any_program_has(const xp_kernel_sums *kernel, xp_sum_op op) {
    for (uint32_t i = 0; i < kernel->program_count; i++)
        if (xp_program_has(&kernel->programs[i].source.program, op))
            return true;
    return false;
}

// A tracepoint may fire with interrupts off, where the kernel can allocate very little.
static bool needs_reserved_memory(const xp_kernel_sums *kernel) {
    for (uint32_t i = 0; i < kernel->program_count; i++) {
        xp_sum_trigger trigger = kernel->programs[i].source.trigger;
        if (trigger == XP_ON_TRACEPOINT || trigger == XP_ON_FETCHED_TRACEPOINT)
            return true;
    }
    return false;
}

static uint32_t longest_text(const xp_kernel_sums *kernel) {
    if (kernel->has_stacks)
        return XP_SUM_TEXT_WORDS * sizeof(uint64_t);
    uint32_t longest = any_program_has(kernel, XP_SUM_FILE) ? XP_SUM_TEXT_BYTES : COMM_BYTES;
    for (uint32_t i = 0; i < kernel->program_count; i++) {
        const xp_sum_program *program = &kernel->programs[i].source.program;
        for (const xp_sum_step *step = program->steps; step < program->steps + program->count;
             step++) {
            bool is_short =
                step->field.placement == XP_TRACE_FIXED && step->field.size < XP_SUM_TEXT_BYTES;
            uint32_t size = is_short ? step->field.size : XP_SUM_TEXT_BYTES;
            longest = step->op == XP_SUM_TEXT && size > longest ? size : longest;
        }
    }
    return longest / 8 * 8 + 8;
}

static void add_program(xp_kernel_sums *kernel, xp_sum_source source) {
    source.loaded = -1;
    kernel->programs[kernel->program_count++] = (xp_kernel_program){source, .attachment = -1};
}

static xp_error *plan(xp_kernel_sums *kernel, const xp_sum_source *sources, uint32_t count) {
    const xp_sums *sums = kernel->sums;
    uint32_t thread_words = 0;
    bool adds_unfinished = false;
    if (count + 2 > XP_SUM_SOURCES || sums->span_set_count > XP_SUM_SPAN_SETS)
        return xp_error_new("the script declares more than %d events or %d spans",
                            XP_SUM_SOURCES - 2, XP_SUM_SPAN_SETS);
    for (uint32_t i = 0; i < sums->span_set_count; i++) {
        kernel->span_sets[i].word = thread_words;
        const xp_span_set *set = &sums->span_sets[i];
        thread_words += set->by_thread ? 1 + set->kept_count : 0;
        adds_unfinished |= set->by_thread && set->add_unfinished.count;
    }
    if (thread_words > XP_SUM_THREAD_WORDS)
        return xp_error_new("the spans of a thread keep more than %d values", XP_SUM_THREAD_WORDS);
    kernel->only_targets_have_state = true;
    for (uint32_t i = 0; i < count; i++) {
        add_program(kernel, sources[i]);
        if (sources[i].system_wide && xp_program_needs_state(sums, &sources[i].program))
            kernel->only_targets_have_state = false;
    }
    kernel->has_stacks = any_program_has(kernel, XP_SUM_STACK);
    if (adds_unfinished) {
        add_program(kernel, (xp_sum_source){.trigger = XP_ON_THREAD_EXIT});
        add_program(kernel, (xp_sum_source){.trigger = XP_ON_REMAINING_THREAD});
    }
    return NULL;
}

// Loads only the routines that the programs call, which a first draft of each of them shows.
static xp_error *choose_routines(xp_kernel_sums *kernel) {
    struct bpf_program *stub;
    bpf_object__for_each_program(stub, kernel->routines.object) {
        const char *name = bpf_program__name(stub);
        if (strncmp(name, "stub_", strlen("stub_")) == 0)
            bpf_program__set_autoload(stub, false);
    }
    for (uint32_t i = 0; i < kernel->program_count; i++) {
        xp_error *error = xp_generate(kernel, &kernel->programs[i]);
        if (error)
            return error;
        xp_assembler_want_routines(&kernel->programs[i].code);
    }
    return NULL;
}

static void size_shared_maps(xp_kernel_sums *kernel) {
    xp_bpf *routines = &kernel->routines;
    bool reserves = needs_reserved_memory(kernel);
    kernel->text_bytes = offsetof(xp_kernel_text, words) + longest_text(kernel);
    kernel->text_limit = reserves ? MOST_RESERVED_TEXTS : MOST_TEXTS;
    struct bpf_map *texts = xp_bpf_map(routines, "texts");
    bpf_map__set_value_size(texts, kernel->text_bytes);
    bpf_map__set_max_entries(texts, kernel->text_limit);
    bpf_map__set_map_flags(texts, reserves ? 0 : BPF_F_NO_PREALLOC);
    bpf_map__set_max_entries(xp_bpf_map(routines, "cpu_workspaces"), kernel->program_count);
    if (!any_program_has(kernel, XP_SUM_FOLLOWS)) {
        bpf_map__set_max_entries(xp_bpf_map(routines, "followed_ids"), 1);
        xp_bpf_skip(routines, "note_fork");
        xp_bpf_skip(routines, "note_exec");
    }
}

static xp_error *load_routines(xp_kernel_sums *kernel, const xp_bpf_target *target) {
    xp_bpf *routines = &kernel->routines;
    bool names_files = any_program_has(kernel, XP_SUM_FILE);
    xp_error *error = xp_bpf_open(routines, names_files ? &xp_file_routines_bpf : &xp_routines_bpf);
    if (error || (error = choose_routines(kernel)))
        return error;
    size_shared_maps(kernel);
    if ((error = xp_bpf_load(routines, target)))
        return error;
    void *control = mmap(NULL, sizeof *kernel->control, PROT_READ | PROT_WRITE, MAP_SHARED,
                         xp_bpf_map_fd(routines, "control"), 0);
    if (control == MAP_FAILED)
        return xp_error_system(errno, "cannot map a BPF array");
    kernel->control = control;
    if (!any_program_has(kernel, XP_SUM_FOLLOWS))
        return NULL;
    if ((error = xp_bpf_attach(routines, "note_fork")) ||
        (error = xp_bpf_attach(routines, "note_exec")))
        return error;
    return xp_bpf_visit_tasks(routines, "note_running");
}

static xp_error *create_map(const xp_kernel_sums *kernel, const char *name, uint32_t key_words,
                            uint32_t value_words, uint32_t limit, int *map) {
    LIBBPF_OPTS(bpf_map_create_opts, options,
                .map_flags = needs_reserved_memory(kernel) ? 0 : BPF_F_NO_PREALLOC);
    *map = bpf_map_create(BPF_MAP_TYPE_HASH, name, key_words * sizeof(uint64_t),
                          value_words * sizeof(uint64_t), limit, &options);
    return *map < 0 ? xp_error_system(errno, "cannot make a BPF map of %u entries", limit) : NULL;
}

static xp_error *create_maps(xp_kernel_sums *kernel) {
    const xp_sums *sums = kernel->sums;
    xp_error *error = NULL;
    for (uint32_t i = 0; !error && i < sums->sum_count; i++) {
        const xp_sum *sum = &sums->sums[i];
        error = create_map(kernel, "xp_rows", sum->rows->key_count + 1, xp_kernel_row_words(sum),
                           sum->limit, &kernel->row_maps[i]);
    }
    for (uint32_t i = 0; !error && i < sums->span_set_count; i++) {
        const xp_span_set *set = &sums->span_sets[i];
        if (!set->by_thread)
            error = create_map(kernel, "xp_spans", set->key_count, 1 + set->kept_count, set->limit,
                               &kernel->span_sets[i].map);
    }
    return error;
}

static struct bpf_prog_info program_info(int program) {
    struct bpf_prog_info info = {0};
    bpf_obj_get_info_by_fd(program, &info, &(uint32_t){sizeof info});
    return info;
}

// Searching the kernel's BTF takes milliseconds, and libbpf has done it for another iterator.
static int task_iterator_id(const xp_kernel_sums *kernel) {
    int known = bpf_program__fd(xp_bpf_program(&kernel->routines, "note_running"));
    int id = (int)program_info(known).attach_btf_id;
    return id ? id : libbpf_find_vmlinux_btf_id("task", BPF_TRACE_ITER);
}

static xp_error *load_program(const xp_kernel_sums *kernel, xp_kernel_program *program) {
    xp_error *error = xp_generate(kernel, program);
    if (error || (error = xp_assembler_link(&program->code)))
        return error;
    const trigger_kind *kind = &kinds[program->source.trigger];
    const char *setting = getenv("XPERF_BPF");
    XP_AUTOFREE char *log = setting && strcmp(setting, "log") == 0 ? xp_alloc(LOG_BYTES, 1) : NULL;
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = log ? LOG_BYTES : 0);
    if (kind->type == BPF_PROG_TYPE_TRACING) {
        options.expected_attach_type = BPF_TRACE_ITER;
        options.attach_btf_id = task_iterator_id(kernel);
    }
    program->source.loaded =
        bpf_prog_load(kind->type, kind->name, "Dual MIT/GPL", program->code.code.items,
                      program->code.code.count, &options);
    if (program->source.loaded >= 0)
        return NULL;
    error = xp_error_system(errno, "the kernel refused a BPF program (XPERF_BPF=log says why)");
    if (log)
        fputs(log, stderr);
    return error;
}

// The program then runs on every CPU. The event stays disabled, since it only has to hold it.
static int attach_to_tracepoint(const xp_sum_source *source) {
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
                                   .size = sizeof attr,
                                   .config = source->tracepoint,
                                   .disabled = true};
    int event = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, source->loaded) == 0)
        return event;
    int code = errno;
    close(event);
    errno = code;
    return -1;
}

static xp_error *attach_program(xp_kernel_program *program) {
    const trigger_kind *kind = &kinds[program->source.trigger];
    int loaded = program->source.loaded;
    if (kind->raw_tracepoint)
        program->attachment = bpf_raw_tracepoint_open(kind->raw_tracepoint, loaded);
    else if (kind->type == BPF_PROG_TYPE_TRACING)
        program->attachment = bpf_link_create(loaded, 0, BPF_TRACE_ITER, NULL);
    else if (program->source.trigger == XP_ON_TRACEPOINT)
        program->attachment = attach_to_tracepoint(&program->source);
    else
        return NULL;
    return program->attachment < 0 ? xp_error_system(errno, "cannot attach a BPF program") : NULL;
}

xp_error *xp_kernel_sums_open(xp_sums *sums, xp_sum_source *sources, uint32_t source_count,
                              const xp_bpf_target *target, xp_kernel_sums **opened) {
    xp_kernel_sums *kernel = xp_alloc(1, sizeof *kernel);
    kernel->sums = sums;
    kernel->row_map_count = sums->sum_count;
    kernel->row_maps = xp_alloc(sums->sum_count + 1, sizeof *kernel->row_maps);
    for (uint32_t i = 0; i < sums->sum_count; i++)
        kernel->row_maps[i] = -1;
    for (uint32_t i = 0; i < XP_SUM_SPAN_SETS; i++)
        kernel->span_sets[i].map = -1;
    xp_error *error = plan(kernel, sources, source_count);
    error = error ? error : load_routines(kernel, target);
    error = error ? error : create_maps(kernel);
    for (uint32_t i = 0; !error && i < kernel->program_count; i++)
        error = load_program(kernel, &kernel->programs[i]);
    for (uint32_t i = 0; !error && i < kernel->program_count; i++)
        error = attach_program(&kernel->programs[i]);
    if (error) {
        xp_kernel_sums_close(kernel);
        return error;
    }
    for (uint32_t i = 0; i < source_count; i++)
        sources[i].loaded = kernel->programs[i].source.loaded;
    *opened = kernel;
    return NULL;
}

static xp_error *visit_threads(const xp_kernel_sums *kernel, xp_sum_trigger trigger) {
    xp_error *error = NULL;
    for (uint32_t i = 0; !error && i < kernel->program_count; i++)
        if (kernel->programs[i].source.trigger == trigger)
            error = xp_bpf_run_iterator(kernel->programs[i].attachment, kinds[trigger].name);
    return error;
}

xp_error *xp_kernel_sums_start(xp_kernel_sums *kernel) {
    kernel->drained_at = xp_monotonic_ns();
    kernel->control->running = true;
    return visit_threads(kernel, XP_ON_WAITING_THREAD);
}

xp_error *xp_kernel_sums_stop(xp_kernel_sums *kernel) {
    kernel->control->running = false;
    kernel->stopped = true;
    xp_error *error = visit_threads(kernel, XP_ON_REMAINING_THREAD);
    xp_take_open_spans(kernel);
    return error;
}

void xp_kernel_sums_losses(const xp_kernel_sums *kernel, xp_kernel_losses *losses) {
    *losses = (xp_kernel_losses){.rows = kernel->control->no_room_for_rows,
                                 .spans = kernel->control->no_room_for_spans,
                                 .texts = kernel->control->no_room_for_texts};
    for (uint32_t i = 0; i < kernel->program_count; i++)
        losses->skipped += program_info(kernel->programs[i].source.loaded).recursion_misses;
}

static void close_if_open(int descriptor) {
    if (descriptor >= 0)
        close(descriptor);
}

void xp_kernel_sums_close(xp_kernel_sums *kernel) {
    for (uint32_t i = 0; i < kernel->program_count; i++) {
        close_if_open(kernel->programs[i].attachment);
        close_if_open(kernel->programs[i].source.loaded);
        xp_assembler_deinit(&kernel->programs[i].code);
    }
    for (uint32_t i = 0; i < kernel->row_map_count; i++)
        close_if_open(kernel->row_maps[i]);
    for (uint32_t i = 0; i < XP_SUM_SPAN_SETS; i++)
        close_if_open(kernel->span_sets[i].map);
    if (kernel->control)
        munmap((void *)kernel->control, sizeof *kernel->control);
    xp_bpf_close(&kernel->routines);
    for (size_t i = 0; i < kernel->chains.count; i++)
        free(kernel->chains.items[i].pointer);
    xp_map_deinit(&kernel->chains);
    xp_map_deinit(&kernel->stacks);
    free(kernel->row_maps);
    free(kernel);
}
