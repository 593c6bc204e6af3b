// interrupt MOMENT COMMAND...: presses Ctrl-C as the command enters or leaves a system call for the
// MOMENTth time, or once it has been idle for a while. Prints how many moments passed, the exit
// status, whether it was idle, and whether it left a process behind.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { IDLE_US = 200000, AT_SYSTEM_CALL = SIGTRAP | 0x80, NO_PTRACE = 77 };

static void wake(int number) {
    (void)number;
}

int main(int count, char **words) {
    long moment = count > 2 ? atol(words[1]) : 0, passed = 0;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int child = fork(), status, idle = 0, pending = 0;
    if (!child) {
        setpgid(0, 0);
        signal(SIGINT, SIG_DFL);
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
            execvp(words[2], words + 2);
        _exit(NO_PTRACE);
    }
    if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
        return NO_PTRACE;
    ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake}, NULL);
    while (WIFSTOPPED(status) && passed != moment && !idle) {
        ptrace(PTRACE_SYSCALL, child, 0, pending);
        ualarm(moment < 0 ? 0 : IDLE_US, IDLE_US);
        while (waitpid(child, &status, 0) < 0) // once, however slow it is to answer
            idle = idle || kill(-child, SIGINT) == 0;
        ualarm(0, 0);
        pending = WSTOPSIG(status) == AT_SYSTEM_CALL ? 0 : WSTOPSIG(status);
        passed += !pending;
    }
    if (WIFSTOPPED(status)) {
        if (!idle)
            kill(-child, SIGINT);
        ptrace(PTRACE_DETACH, child, 0, pending);
        waitpid(child, &status, 0);
    }
    // Orphans come here. Those that the signal ended may still be on their way.
    int left = 0;
    alarm(10);
    while (wait(NULL) > 0)
        continue;
    if (waitpid(-1, NULL, WNOHANG) == 0)
        left = kill(-child, SIGKILL) | 1;
    printf("%ld %d %d %d\n", passed,
           WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), idle, left != 0);
    return 0;
}
