// A descriptor that tells when a process has ended. That is a pidfd, except where there are none:
// before Linux 5.3, and under the seccomp filters of older container runtimes. There a thread waits
// for the process, and then writes to a socket.
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/signal_mask.h"
#include "xperf/file.h"
#include "xperf/workload.h"

enum { POLL_MS = 20 };

typedef struct watcher {
    int pid, socket;
} watcher;

static bool is_running(int pid) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *status = fopen(line, "re");
    if (!status)
        return false;
    // A process whose first thread has ended reads as a zombie, while its other threads run on.
    bool zombie = false, alone = false;
    while (fgets(line, sizeof line, status)) {
        zombie |= !strncmp(line, "State:\tZ", strlen("State:\tZ"));
        alone |= !strcmp(line, "Threads:\t1\n");
    }
    fclose(status);
    return !(zombie && alone);
}

static void *wait_for_end(void *argument) {
    XP_AUTOFREE watcher *watch = argument;
    siginfo_t ended;
    if (waitid(P_PID, watch->pid, &ended, WEXITED | WNOWAIT) < 0) {
        // It is not xperf's child. The socket hangs up once nobody wants to know any more.
        struct pollfd abandoned = {.fd = watch->socket};
        while (is_running(watch->pid) && poll(&abandoned, 1, POLL_MS) <= 0) {
        }
    }
    send(watch->socket, "", 1, MSG_NOSIGNAL);
    close(watch->socket);
    return NULL;
}

int xp_process_watch(int pid) {
    int fd = (int)syscall(SYS_pidfd_open, pid, 0), ends[2];
    if (fd >= 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fd;
    watcher *watch = xp_alloc(1, sizeof *watch);
    *watch = (watcher){pid, ends[1]};
    pthread_t thread;
    XP_DEFER_SIGNALS(mask); // they are for the main thread
    if (pthread_create(&thread, NULL, wait_for_end, watch) == 0) {
        pthread_detach(thread);
        return ends[0];
    }
    free(watch);
    close(ends[0]);
    close(ends[1]);
    return -1;
}

int xp_process_wait_status(int pid, int watch) {
    // The last field of this line is a zombie's status.
    XP_AUTOFREE char *path = xp_format("/proc/%d/stat", pid);
    XP_AUTOFREE char *line = xp_read_regular(path, &(size_t){0});
    const char *name_end = line ? strrchr(line, ')') : NULL;
    if (name_end && strncmp(name_end, ") Z", 3) == 0)
        return (int)strtol(strrchr(line, ' '), NULL, 10);
    // The first version of the kernel's struct pidfd_info, and its PIDFD_GET_INFO.
    enum { INFO_EXIT = 1 << 3 };
    struct {
        uint64_t mask, cgroup;
        uint32_t ids[11];
        int32_t exit_code;
    } info = {.mask = INFO_EXIT};
    bool known = ioctl(watch, _IOWR(0xFF, 11, info), &info) == 0 && info.mask & INFO_EXIT;
    return known ? info.exit_code : -1;
}
