#include "capture/wall/blocked_thread.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "capture/wall/wait_kind.h"

enum { PATH_SIZE = 64, LINE_SIZE = 256 };

static bool read_start_of(int pid, int tid, const char *file, char text[LINE_SIZE]) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, LINE_SIZE - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

// The letter that `ps` shows.
static char state_letter(int pid, int tid) {
    char text[LINE_SIZE];
    const char *name_end = read_start_of(pid, tid, "stat", text) ? strrchr(text, ')') : NULL;
    return name_end && name_end[1] ? name_end[2] : '?';
}

static uint32_t file_mode(int tid, uint64_t descriptor) {
    char path[PATH_SIZE];
    struct statx status;
    snprintf(path, sizeof path, "/proc/%d/fd/%" PRIu64, tid, descriptor);
    // The thread may be waiting for the very file server that a full answer would need.
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 ? status.stx_mode
                                                                               : 0;
}

// The line is "running", or the call's number, its six arguments if it is one, sp and ip.
static bool parse_call(const char *line, xp_blocked_thread *thread) {
    uint64_t words[8];
    size_t count = 0;
    char *end;
    thread->call.number = strtol(line, &end, 10);
    while (count < 8 && *end == ' ')
        words[count++] = strtoull(end, &end, 16);
    if (count < 2)
        return false;
    if (count == 8)
        memcpy(thread->call.arguments, words, sizeof thread->call.arguments);
    thread->sp = words[count - 2];
    thread->ip = words[count - 1];
    return true;
}

xp_thread_sight xp_look_at_thread(int pid, int tid, xp_blocked_thread *thread) {
    char line[LINE_SIZE];
    *thread = (xp_blocked_thread){0};
    char letter = state_letter(pid, tid);
    if (letter == 'R')
        return XP_SEEN_RUNNING;
    if (!read_start_of(pid, tid, "syscall", line))
        return XP_NOT_SEEN;
    if (!parse_call(line, thread))
        return XP_SEEN_RUNNING;
    if (letter == 'T' || letter == 't')
        thread->call.number = XP_STOPPED;
    if (thread->call.arguments[0] <= INT32_MAX)
        thread->call.file_mode = file_mode(tid, thread->call.arguments[0]);
    thread->is_uninterruptible = letter == 'D';
    return XP_SEEN_BLOCKED;
}

bool xp_is_blocked_at(int pid, int tid, uint64_t sp) {
    char line[LINE_SIZE];
    xp_blocked_thread thread;
    return read_start_of(pid, tid, "syscall", line) && parse_call(line, &thread) && thread.sp == sp;
}

int xp_mutex_holder(int pid, int tid, const xp_waiting_call *call) {
    int holder = 0;
    uint64_t address = xp_futex_of(call) + offsetof(pthread_mutex_t, __data.__owner);
    struct iovec here = {&holder, sizeof holder}, there = {(void *)address, sizeof holder};
    if (!xp_waits_for_mutex(call) || process_vm_readv(tid, &here, 1, &there, 1, 0) < 0)
        return 0;
    return holder > 0 && state_letter(pid, holder) != '?' ? holder : 0;
}
