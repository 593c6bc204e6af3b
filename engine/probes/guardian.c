// Removes xperf's probes from tracefs, even after a SIGKILL.
//
// A probe is defined there because only such a probe can be inherited, and so be set in the
// target's processes and no others. Its breakpoints go when its descriptors close, but its
// definition would stay.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/signal_mask.h"
#include "xperf/fetcher.h"

// The kernel takes some tens of milliseconds to let go of each probe.
enum { RETRY_US = 2000, MOST_RETRIES = 60 * 1000000 / RETRY_US };

static struct {
    char folder[PATH_MAX], group[NAME_MAX];
    pid_t owner, guardian;
} guarded;

// Allocates nothing, since the guardian is a fork of a program with threads.
static void remove_probe(int tracefs, const char *group, const char *name) {
    char line[2 * NAME_MAX + 8];
    int size = snprintf(line, sizeof line, "-:%s/%s\n", group, name);
    int definitions = openat(tracefs, "dynamic_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    (void)!write(definitions, line, size);
    close(definitions);
}

bool xp_remove_probes(const char *folder, const char *group) {
    char path[NAME_MAX + 16];
    snprintf(path, sizeof path, "events/%s", group);
    int tracefs = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int events = openat(tracefs, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[4096];
    for (ssize_t size; (size = getdents64(events, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (entry->d_name[0] != '.' && entry->d_type == DT_DIR)
                remove_probe(tracefs, group, entry->d_name);
            at += entry->d_reclen;
        }
    }
    close(events);
    bool gone = faccessat(tracefs, path, F_OK, 0) != 0;
    close(tracefs);
    return gone;
}

// Otherwise whoever kills every process named xperf would end the guardian too.
static void take_own_name(void) {
    static const char name[] = "probe-guardian";
    prctl(PR_SET_NAME, name);
    int words = open("/proc/self/cmdline", O_RDONLY);
    size_t size = 0;
    char unused[4096];
    for (ssize_t more; (more = read(words, unused, sizeof unused)) > 0;)
        size += more;
    close(words);
    memset(program_invocation_name, 0, size);
    snprintf(program_invocation_name, size, "%s", name);
}

static void close_all_but_first(void) {
    struct rlimit files;
    if (syscall(SYS_close_range, 1, ~0U, 0) != 0 && getrlimit(RLIMIT_NOFILE, &files) == 0)
        for (rlim_t fd = 1; fd < files.rlim_cur; fd++)
            close((int)fd);
}

// Its signals stay blocked. Closing its other descriptors tells xperf that it is ready.
static _Noreturn void guard(int lifeline) {
    setsid();
    (void)!chdir("/");
    take_own_name();
    dup2(lifeline, 0);
    close_all_but_first();
    char byte;
    (void)TEMP_FAILURE_RETRY(read(0, &byte, 1));
    for (int i = 0; i < MOST_RETRIES && !xp_remove_probes(guarded.folder, guarded.group); i++)
        usleep(RETRY_US);
    _exit(0);
}

static void dismiss_guardian(void) {
    if (getpid() != guarded.owner || !xp_remove_probes(guarded.folder, guarded.group))
        return;
    kill(guarded.guardian, SIGKILL);
    waitpid(guarded.guardian, NULL, 0);
}

xp_error *xp_guard_probes(const char *folder, const char *group, int *guardian) {
    snprintf(guarded.folder, sizeof guarded.folder, "%s", folder);
    snprintf(guarded.group, sizeof guarded.group, "%s", group);
    int lifeline[2], ready[2];
    if (pipe2(lifeline, O_CLOEXEC) != 0 || pipe2(ready, O_CLOEXEC) != 0)
        return xp_error_system(errno, "cannot start the process that removes probes");
    XP_DEFER_SIGNALS(mask);
    pid_t child = fork();
    if (child == 0)
        guard(lifeline[0]);
    int failure = errno;
    char byte;
    close(lifeline[0]);
    close(ready[1]);
    (void)!read(ready[0], &byte, 1);
    close(ready[0]);
    if (child < 0)
        return xp_error_system(failure, "cannot start the process that removes probes");
    guarded.owner = getpid();
    guarded.guardian = *guardian = child;
    atexit(dismiss_guardian);
    return NULL;
}
