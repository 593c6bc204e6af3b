#include "xperf/workload.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/signal_mask.h"
#include "xperf/signals.h"

enum { NANOSECONDS = 1000000000, EXEC_FAILED = 127 };

// Otherwise a Ctrl-C just before the exec would go to xperf's handler and be forgotten.
static void restore_interrupts(const sigset_t *mask) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < XP_LENGTH(numbers); i++)
        if (signal(numbers[i], SIG_DFL) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
    xp_restore_signals(mask);
}

static _Noreturn void run_child(int gate, const char *const *words, const int streams[3],
                                uint64_t file_limit) {
    for (int i = 0; i < 3; i++)
        if (streams[i] >= 0)
            dup2(streams[i], i);
    struct rlimit files;
    if (file_limit && getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){file_limit, files.rlim_max});
    char go;
    if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
        execvp(words[0], (char *const *)words);
        int failure = errno;
        send(gate, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(EXEC_FAILED);
}

// The words and their list, in one block.
static const char **copy_words(const char *const *words) {
    size_t count = 0, size = 0;
    for (; words[count]; count++)
        size += strlen(words[count]) + 1;
    const char **copy = xp_alloc(1, (count + 1) * sizeof *copy + size);
    char *text = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; i++) {
        copy[i] = text;
        text = stpcpy(text, words[i]) + 1;
    }
    return copy;
}

static uint64_t own_cpu_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * (uint64_t)NANOSECONDS + time.tv_nsec;
}

xp_error *xp_workload_fork(xp_workload *workload, const char *const *words, const int streams[3],
                           uint64_t file_limit) {
    *workload = (xp_workload){.gate = -1, .ended = -1};
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
        return xp_error_system(errno, "cannot start %s", words[0]);
    signal(SIGCHLD, SIG_DFL); // an inherited SIG_IGN would discard the exit status
    // The child may lack the caller's heap.
    XP_AUTOFREE const char **own_words = copy_words(words);
    const int own_streams[3] = {streams[0], streams[1], streams[2]};
    XP_DEFER_SIGNALS(mask);
    uint64_t before_fork = own_cpu_time();
    int pid = fork(), failure = errno;
    if (pid == 0) {
        close(gate[0]);
        restore_interrupts(&mask);
        run_child(gate[1], own_words, own_streams, file_limit);
    }
    close(gate[1]);
    *workload = (xp_workload){
        .pid = pid, .gate = gate[0], .ended = -1, .fork_ns = own_cpu_time() - before_fork};
    if (pid > 0 && (workload->ended = xp_process_watch(pid)) >= 0)
        return NULL;
    xp_error *error = xp_error_system(pid > 0 ? errno : failure, "cannot start %s", words[0]);
    xp_workload_deinit(workload);
    return error;
}

static bool reap(xp_workload *workload, int flags) {
    int status;
    struct rusage usage;
    if (workload->reaped || TEMP_FAILURE_RETRY(wait4(workload->pid, &status, flags, &usage)) <= 0)
        return workload->reaped;
    workload->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    workload->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    workload->user_ns = usage.ru_utime.tv_sec * NANOSECONDS + usage.ru_utime.tv_usec * 1000;
    workload->system_ns = usage.ru_stime.tv_sec * NANOSECONDS + usage.ru_stime.tv_usec * 1000;
    workload->peak_bytes = usage.ru_maxrss * 1024;
    return workload->reaped = true;
}

int xp_workload_release(xp_workload *workload) {
    int failure = 0;
    if (send(workload->gate, "", 1, MSG_NOSIGNAL) == 1)
        (void)TEMP_FAILURE_RETRY(read(workload->gate, &failure, sizeof failure));
    close(workload->gate);
    workload->gate = -1;
    if (failure)
        reap(workload, 0);
    return failure;
}

bool xp_workload_reap(xp_workload *workload) {
    return reap(workload, WNOHANG);
}

void xp_workload_deinit(xp_workload *workload) {
    if (workload->gate >= 0 && workload->pid > 0 && !workload->reaped) {
        kill(workload->pid, SIGKILL);
        reap(workload, 0);
    }
    if (workload->gate >= 0)
        close(workload->gate);
    if (workload->ended >= 0)
        close(workload->ended);
    workload->gate = workload->ended = -1;
}

int xp_wait_readable(const int *fds, size_t count, int64_t nanoseconds, bool interruptible) {
    XP_AUTOFREE struct pollfd *polled = xp_alloc(count + 1, sizeof *polled);
    for (size_t i = 0; i < count; i++)
        polled[i] = (struct pollfd){.fd = fds[i], .events = POLLIN};
    // With signals held back until ppoll, none slips in between the test and the wait.
    XP_DEFER_SIGNALS(mask);
    if (interruptible && xp_interrupted())
        nanoseconds = 0;
    struct timespec limit = {nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
    ppoll(polled, count, nanoseconds < 0 ? NULL : &limit, &mask);
    for (size_t i = 0; i < count; i++)
        if (polled[i].revents)
            return (int)i;
    return -1;
}
