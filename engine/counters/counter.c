#include "xperf/counter.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(offsetof(xp_attr, bp_type) == offsetof(struct perf_event_attr, bp_type) &&
                   offsetof(xp_attr, aux_watermark) ==
                       offsetof(struct perf_event_attr, aux_watermark),
               "xp_attr mirrors perf_event_attr");

// The kernel refuses a group whose reading would pass 16 KiB.
enum { MAX_GROUP_WORDS = 2048, GROUP_HEADER_WORDS = 3 };

// The usual value of fs.nr_open, past which even root cannot go.
enum { MOST_FILES = 1 << 20 };

uint32_t xp_attr_size(const xp_attr *attr) {
    static const uint8_t published[] = {64, 72, 80, 96, 104, 112, 120, 128, sizeof *attr};
    const uint8_t *bytes = (const uint8_t *)attr;
    size_t used = sizeof *attr, i = 0;
    while (used && !bytes[used - 1])
        used--;
    while (published[i] < used)
        i++;
    return published[i];
}

int xp_counter_open(const xp_attr *attr, int pid, int cpu, int group, bool in_cgroup) {
    xp_attr sized = *attr;
    sized.size = xp_attr_size(attr);
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    long fd = syscall(SYS_perf_event_open, &sized, pid, cpu, group, flags);
    return fd < 0 ? -errno : (int)fd;
}

static int control(int fd, unsigned long request, uintptr_t argument) {
    return ioctl(fd, request, argument) < 0 ? errno : 0;
}

int xp_counter_enable(int fd, bool enabled) {
    // Members stay enabled and follow their leader.
    return control(fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int xp_counter_filter(int fd, const char *filter) {
    return control(fd, PERF_EVENT_IOC_SET_FILTER, (uintptr_t)filter);
}

int xp_counter_redirect(int fd, int owner) {
    return control(fd, PERF_EVENT_IOC_SET_OUTPUT, owner);
}

uint64_t xp_counter_id(int fd) {
    uint64_t id = 0;
    control(fd, PERF_EVENT_IOC_ID, (uintptr_t)&id);
    return id;
}

static bool read_group(xp_read_request request, xp_reading *readings) {
    uint64_t words[MAX_GROUP_WORDS];
    ssize_t expected = (GROUP_HEADER_WORDS + (size_t)request.members) * sizeof *words;
    if (read(request.fd, words, sizeof words) != expected)
        return false;
    for (uint32_t i = 0; i < request.members; i++)
        readings[i] = (xp_reading){words[GROUP_HEADER_WORDS + i], words[1], words[2]};
    return true;
}

size_t xp_counters_read(const xp_read_request *requests, size_t count, xp_reading *readings) {
    size_t failed = 0;
    for (size_t i = 0; i < count; i++) {
        if (requests[i].members) {
            failed += !read_group(requests[i], readings);
            readings += requests[i].members;
        } else {
            failed += read(requests[i].fd, readings, sizeof *readings) != sizeof *readings;
            readings++;
        }
    }
    return failed;
}

uint64_t xp_raise_file_limit(void) {
    struct rlimit now;
    getrlimit(RLIMIT_NOFILE, &now);
    rlim_t wanted = now.rlim_cur < now.rlim_max ? now.rlim_max : MOST_FILES;
    bool raised =
        wanted > now.rlim_cur && setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, wanted}) == 0;
    return raised ? now.rlim_cur : 0;
}
