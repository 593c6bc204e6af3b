// Opening, loading and attaching the built-in BPF objects.
#include "capture/bpf.h"

#include <bpf/btf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "capture/bpf_target_settings.h"

// The kernel gives the initial pid namespace this inode number.
static const uint32_t INITIAL_PID_NAMESPACE = 0xEFFFFFFC;

static bool setting_is(const char *value) {
    const char *setting = getenv("XPERF_BPF");
    return setting && strcmp(setting, value) == 0;
}

static bool has_capability(const struct __user_cap_data_struct *sets, int capability) {
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool may_load_programs(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return has_capability(sets, CAP_SYS_ADMIN) ||
           (has_capability(sets, CAP_BPF) && has_capability(sets, CAP_PERFMON));
}

xp_error *xp_bpf_check(void) {
    if (setting_is("off"))
        return xp_error_new("BPF is turned off; unset XPERF_BPF");
    if (!may_load_programs())
        return xp_error_new("BPF needs CAP_BPF and CAP_PERFMON; use sudo");
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return xp_error_new("BPF needs a kernel that was built with CONFIG_DEBUG_INFO_BTF");
    return NULL;
}

xp_error *xp_bpf_open(xp_bpf *bpf, const xp_bpf_image *image) {
    *bpf = (xp_bpf){0};
    xp_error *error = xp_bpf_check();
    if (error)
        return error;
    if (!setting_is("log"))
        libbpf_set_print(NULL);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = image->name);
    bpf->object = bpf_object__open_mem(image->start, image->end - image->start, &options);
    return bpf->object ? NULL
                       : xp_error_system(errno, "cannot open the BPF object %s", image->name);
}

void xp_bpf_set(xp_bpf *bpf, const char *global, const void *value, size_t size) {
    const struct btf *types = bpf_object__btf(bpf->object);
    const struct btf_type *section =
        btf__type_by_id(types, btf__find_by_name_kind(types, ".rodata", BTF_KIND_DATASEC));
    size_t section_size;
    char *bytes = (char *)bpf_map__initial_value(xp_bpf_map(bpf, ".rodata"), &section_size);
    for (int i = 0; i < btf_vlen(section); i++) {
        const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];
        const char *name =
            btf__name_by_offset(types, btf__type_by_id(types, variable->type)->name_off);
        if (strcmp(name, global) == 0 && size <= variable->size) {
            memcpy(bytes + variable->offset, value, size);
            return;
        }
    }
    fprintf(stderr, "xperf: the BPF object has no constant %s of %zu bytes\n", global, size);
    abort();
}

void xp_bpf_skip(xp_bpf *bpf, const char *program) {
    bpf_program__set_autoload(xp_bpf_program(bpf, program), false);
}

static uint32_t own_pid_namespace(void) {
    struct stat status = {0};
    stat("/proc/self/ns/pid", &status);
    return status.st_ino == INITIAL_PID_NAMESPACE ? 0 : status.st_ino;
}

static void describe_target(xp_bpf *bpf, const xp_bpf_target *target) {
    size_t named = target->pid_count + target->tid_count;
    xp_target_settings settings = {
        .cgroup_id = target->cgroup_id,
        .pid_namespace = own_pid_namespace(),
        .own_pid = getpid(),
        .names_tasks = named > 0,
        .from_exec = target->from_exec,
        .inherit = target->inherit,
    };
    xp_bpf_set(bpf, "xp_target", &settings, sizeof settings);
    bpf_map__set_max_entries(xp_bpf_map(bpf, "named_tasks"), named + 1);
    if (!named)
        xp_bpf_skip(bpf, "mark_named_task");
    if (!named || !target->inherit)
        xp_bpf_skip(bpf, "follow_fork");
    if (!named || !target->from_exec)
        xp_bpf_skip(bpf, "follow_exec");
}

static void name_tasks(int map, const int *ids, size_t count, uint32_t kind) {
    for (size_t i = 0; i < count; i++) {
        uint32_t key = ids[i] | kind, present = 1;
        bpf_map_update_elem(map, &key, &present, BPF_ANY);
    }
}

// Forks are followed before the tasks are marked, so that none slips between the two.
static xp_error *follow_target(xp_bpf *bpf, const xp_bpf_target *target) {
    int map = xp_bpf_map_fd(bpf, "named_tasks");
    name_tasks(map, target->pids, target->pid_count, XP_WHOLE_PROCESS);
    name_tasks(map, target->tids, target->tid_count, 0);
    xp_error *error = target->inherit ? xp_bpf_attach(bpf, "follow_fork") : NULL;
    if (!error && target->from_exec)
        error = xp_bpf_attach(bpf, "follow_exec");
    return error ? error : xp_bpf_visit_tasks(bpf, "mark_named_task");
}

xp_error *xp_bpf_load(xp_bpf *bpf, const xp_bpf_target *target) {
    if (target)
        describe_target(bpf, target);
    int status = bpf_object__load(bpf->object);
    if (status != 0)
        return xp_error_system(-status,
                               "the kernel refused the BPF object %s (XPERF_BPF=log says why)",
                               bpf_object__name(bpf->object));
    return target && target->pid_count + target->tid_count ? follow_target(bpf, target) : NULL;
}

xp_error *xp_bpf_keep_link(xp_bpf *bpf, struct bpf_link *link, const char *what) {
    if (!link)
        return xp_error_system(errno, "cannot attach the BPF program %s", what);
    *XP_APPEND(bpf->links) = link;
    return NULL;
}

xp_error *xp_bpf_attach(xp_bpf *bpf, const char *program) {
    return xp_bpf_keep_link(bpf, bpf_program__attach(xp_bpf_program(bpf, program)), program);
}

xp_error *xp_bpf_run_iterator(int link, const char *program) {
    int iterator = link >= 0 ? bpf_iter_create(link) : -1;
    ssize_t size = iterator < 0 ? -1 : 1;
    char unused[64];
    // The kernel asks for another read after each million tasks.
    while (size > 0 || (iterator >= 0 && size < 0 && (errno == EAGAIN || errno == EINTR)))
        size = read(iterator, unused, sizeof unused);
    xp_error *error =
        size < 0 ? xp_error_system(errno, "cannot run the BPF program %s", program) : NULL;
    if (iterator >= 0)
        close(iterator);
    return error;
}

xp_error *xp_bpf_visit_tasks(xp_bpf *bpf, const char *program) {
    struct bpf_link *link = bpf_program__attach_iter(xp_bpf_program(bpf, program), NULL);
    xp_error *error = xp_bpf_run_iterator(link ? bpf_link__fd(link) : -1, program);
    bpf_link__destroy(link);
    return error;
}

void xp_bpf_detach(xp_bpf *bpf) {
    while (bpf->links.count)
        bpf_link__destroy(bpf->links.items[--bpf->links.count]);
}

void xp_bpf_close(xp_bpf *bpf) {
    xp_bpf_detach(bpf);
    bpf_object__close(bpf->object);
    free(bpf->links.items);
    *bpf = (xp_bpf){0};
}
