// A preloaded stand-in for a PMU, which drives perf and xperf alike. Hardware events open as
// software dummies, under the kernel's rules for groups, and read as scripted counts.
//
//   SCRIPTED_COUNTS    "CONFIG=COUNT ...", with CONFIG in hexadecimal. "CONFIG+OTHER=COUNT" holds
//                      only in a group with OTHER. Any other event counts a hash of its encoding.
//   SCRIPTED_COUNTERS  How many events, apart from slots and its metrics, fit in a group.
//   SCRIPTED_LOG       A file that gets "TYPE CONFIG CONFIG1 LEADER'S_CONFIG" for each event.
//   SCRIPTED_WATCHDOG  A file to read in place of /proc/sys/kernel/nmi_watchdog.
//   SCRIPTED_RUNNING   "CONFIG=PERCENT ...": for how much of the time an event ran; all by default.
//   SCRIPTED_KERNEL    Further rules to apply, between spaces:
//       no-hw-index    Before Linux 5.7, branch stacks have no hardware index.
//       no-pmu-ids     Before 6.6, Arm's generic events cannot name a PMU.
//       arm-groups     A disabled leader takes no counter in the check of its group.
//       loads-aux      The sources of loads need mem-loads-aux earlier in their group.
//       ibs            Before 6.8, AMD's precise events accept branch stacks, and have none.
//
// An event that samples does so on the CPU's clock. Branch stacks are checked but not sampled.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FILES = 8192, SLOTS = 0x400, FIRST_METRIC = 0x8000, LAST_METRIC = 0x8700 };
enum { ENABLED_NS = 1000000000, MEM_LOADS = 0x1cd, MEM_LOADS_AUX = 0x8203, HW_INDEX = 1 << 17 };

typedef struct {
    struct perf_event_attr attr;
    bool open, scripted;
    int leader, next; // the members of a group form a list that ends in 0
} event;

static event events[MOST_FILES];

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static bool is_metric(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_RAW && attr->config % 256 == 0 && attr->config >= FIRST_METRIC &&
           attr->config <= LAST_METRIC;
}

static bool has_rule(const char *name) {
    const char *rules = getenv("SCRIPTED_KERNEL");
    return rules && strstr(rules, name);
}

static bool takes_counter(const struct perf_event_attr *attr) {
    if (has_rule("arm-groups") && attr->disabled && !attr->enable_on_exec)
        return false;
    return !is_metric(attr) && attr->config != SLOTS;
}

static bool fits(const struct perf_event_attr *attr, int leader) {
    if (is_metric(attr))
        return leader >= 0 && events[leader].attr.config == SLOTS;
    const char *limit = getenv("SCRIPTED_COUNTERS");
    long used = takes_counter(attr);
    for (int fd = leader; fd > 0; fd = events[fd].next)
        used += events[fd].scripted && takes_counter(&events[fd].attr);
    return !limit || used <= strtol(limit, NULL, 10);
}

static bool in_group(int leader, uint64_t config) {
    for (int fd = leader; fd > 0; fd = events[fd].next)
        if (events[fd].attr.config == config)
            return true;
    return false;
}

// The errno with which the kernel refuses a hardware event, or 0.
static int refusal(const struct perf_event_attr *attr, int leader) {
    bool has_branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK;
    bool names_modes = attr->branch_sample_type & PERF_SAMPLE_BRANCH_PLM_ALL;
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    if (has_rule("no-hw-index") && has_branches && attr->branch_sample_type & HW_INDEX)
        return EINVAL;
    if (has_branches && !names_modes && !(attr->exclude_kernel && attr->exclude_hv) && geteuid())
        return EACCES;
    if (has_rule("no-pmu-ids") && is_generic && attr->config >> 32)
        return ENOENT;
    if (has_rule("ibs") && attr->precise_ip > 2)
        return EOPNOTSUPP;
    if (has_rule("loads-aux") && attr->config == MEM_LOADS &&
        attr->sample_type & PERF_SAMPLE_DATA_SRC && !in_group(leader, MEM_LOADS_AUX))
        return ENODATA;
    return fits(attr, leader) ? 0 : EINVAL;
}

static void log_event(const event *opened) {
    const char *path = getenv("SCRIPTED_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (!log)
        return;
    fprintf(log, "%u %llx %llx %llx\n", opened->attr.type, opened->attr.config,
            opened->attr.config1, events[opened->leader].attr.config);
    fclose(log);
}

static long open_event(const struct perf_event_attr *given, long pid, long cpu, int leader,
                       long flags) {
    event opened = {.open = true};
    size_t size = given->size ? given->size : PERF_ATTR_SIZE_VER0;
    memcpy(&opened.attr, given, size < sizeof opened.attr ? size : sizeof opened.attr);
    opened.scripted = given->type != PERF_TYPE_SOFTWARE && given->type != PERF_TYPE_TRACEPOINT;
    struct perf_event_attr real = opened.attr;
    real.size = sizeof real;
    if (opened.scripted) {
        int code = refusal(&real, leader);
        if (code)
            return errno = code, -1;
        real.type = PERF_TYPE_SOFTWARE;
        bool has_branches = real.sample_type & PERF_SAMPLE_BRANCH_STACK;
        real.config = real.freq && !has_branches ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
        real.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
        real.branch_sample_type = 0;
        real.config1 = real.config2 = real.precise_ip = 0;
    }
    long fd = NEXT(syscall)(SYS_perf_event_open, &real, pid, cpu, leader, flags);
    if (fd < 0 || fd >= MOST_FILES)
        return fd;
    opened.leader = leader < 0 ? (int)fd : leader;
    events[fd] = opened;
    while (leader >= 0 && events[leader].next)
        leader = events[leader].next;
    if (leader >= 0)
        events[leader].next = (int)fd;
    if (opened.scripted)
        log_event(&opened);
    return fd;
}

long syscall(long number, ...) {
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return open_event((void *)words[0], words[1], words[2], (int)words[3], words[4]);
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static uint64_t count_of(const event *counted) {
    for (char *script = getenv("SCRIPTED_COUNTS"); script && strchr(script, '=');) {
        bool applies = strtoull(script, &script, 16) == counted->attr.config;
        if (*script == '+')
            applies &= in_group(counted->leader, strtoull(script + 1, &script, 16));
        uint64_t count = strtoull(script + 1, &script, 10);
        if (applies)
            return count;
    }
    uint64_t hash = (counted->attr.config + 31 * counted->attr.config1 + 1) * 0x9e3779b97f4a7c15;
    return (1 << 20) + (hash >> 40) * (counted->attr.exclude_user ? 1 : 2);
}

static uint64_t running_ns(const event *counted) {
    for (char *script = getenv("SCRIPTED_RUNNING"); script && strchr(script, '=');) {
        bool applies = strtoull(script, &script, 16) == counted->attr.config;
        uint64_t percent = strtoull(script + 1, &script, 10);
        if (applies)
            return ENABLED_NS / 100 * percent;
    }
    return ENABLED_NS;
}

static void script_reading(int fd, uint64_t *words) {
    uint64_t format = events[fd].attr.read_format;
    size_t times =
        !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) + !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    for (size_t i = 1; events[fd].scripted && i <= times; i++)
        words[i] = i == 2 ? running_ns(&events[fd]) : ENABLED_NS;
    if (!(format & PERF_FORMAT_GROUP)) {
        words[0] = events[fd].scripted ? count_of(&events[fd]) : words[0];
        return;
    }
    size_t stride = 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
    uint64_t *value = words + 1 + times;
    for (int member = events[fd].leader; member > 0; member = events[member].next, value += stride)
        *value = events[member].scripted ? count_of(&events[member]) : *value;
}

static bool is_event(int fd) {
    return fd >= 0 && fd < MOST_FILES && events[fd].open;
}

ssize_t read(int fd, void *buffer, size_t size) {
    ssize_t got = NEXT(read)(fd, buffer, size);
    if (got > 0 && is_event(fd))
        script_reading(fd, buffer);
    return got;
}

int close(int fd) {
    if (is_event(fd)) {
        for (int member = events[fd].leader; member > 0; member = events[member].next)
            if (events[member].next == fd)
                events[member].next = events[fd].next;
        events[fd] = (event){0};
    }
    return NEXT(close)(fd);
}

int open(const char *path, int flags, ...) {
    va_list list;
    va_start(list, flags);
    int mode = va_arg(list, int);
    va_end(list);
    const char *watchdog = getenv("SCRIPTED_WATCHDOG");
    bool replaced = watchdog && !strcmp(path, "/proc/sys/kernel/nmi_watchdog");
    return NEXT(open)(replaced ? watchdog : path, flags, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
