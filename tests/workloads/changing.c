// A program to copy, overwrite and delete. Its one busy function is called NAME, and it carries
// BALLAST bytes of data. Its words say what to do, in order:
//   spin MS    burns CPU time in NAME            ready     prints "ready", and waits for SIGUSR1
//   move       moves its own code onto anonymous memory, as servers do for huge pages
//   copy MS    burns CPU time in a copy of NAME, as in generated code
//   flip N     has a page of generated code turn writable and back N times
//   churn MS   maps generated code at ever new addresses, and touches it, for that long
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef NAME
#define NAME alpha
#endif
#ifndef BALLAST
#define BALLAST 1
#endif

char ballast[BALLAST] = {1};
extern char __start_movable[], __stop_movable[]; // NOLINT(bugprone-reserved-identifier)

// On pages of its own, so that it can be moved while other code runs.
__attribute__((noinline, section("movable"), aligned(65536))) void NAME(void) {
    for (volatile int i = 0; i < 100000; i++)
        ;
    __asm__(".pushsection movable, 1\n.balign 65536\n.popsection");
}

static void move(void) {
    size_t size = __stop_movable - __start_movable;
    char *copy = memcpy(malloc(size), __start_movable, size);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    memcpy(mmap(__start_movable, size, PROT_READ | PROT_WRITE, flags, -1, 0), copy, size);
    mprotect(__start_movable, size, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(__start_movable, __stop_movable);
    free(copy);
}

static void spin(void (*function)(void), long milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        function();
}

static void *copy_of_function(void) {
    enum { SIZE = 4096 };
    char *code = mmap(NULL, SIZE, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_movable, SIZE);
    __builtin___clear_cache(code, code + SIZE);
    return code;
}

static void flip(long times) {
    char *page = mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < times; i++) {
        mprotect(page, getpagesize(), PROT_READ | PROT_WRITE);
        mprotect(page, getpagesize(), PROT_READ | PROT_EXEC);
    }
}

static void churn(long milliseconds) {
    enum { SPAN_PAGES = 4096 };
    size_t page = getpagesize();
    char *span = mmap(NULL, SPAN_PAGES * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *self = fopen("/proc/self/exe", "r");
    for (long i = 0; i < milliseconds * 5; i++) {
        char *at = span + (i * 7919 % (SPAN_PAGES - 8)) * page;
        int flags = MAP_PRIVATE | MAP_FIXED | (i % 2 ? MAP_ANONYMOUS : 0);
        size_t size = (1 + i % 3) * page;
        *(char *)mmap(at, size, PROT_WRITE | PROT_EXEC, flags, fileno(self), 0) = 1;
        mprotect(at, size, PROT_READ | PROT_EXEC);
        mmap(at, size, PROT_NONE, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0);
        usleep(140);
    }
    fclose(self);
}

int main(int argc, char **argv) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (int i = 1; i < argc; i++) {
        const char *action = argv[i];
        long count = i + 1 < argc && atol(argv[i + 1]) ? atol(argv[++i]) : 0;
        if (!strcmp(action, "spin")) {
            spin(NAME, count);
        } else if (!strcmp(action, "copy")) {
            spin(copy_of_function(), count);
        } else if (!strcmp(action, "move")) {
            move();
        } else if (!strcmp(action, "flip")) {
            flip(count);
        } else if (!strcmp(action, "churn")) {
            churn(count);
        } else {
            puts("ready");
            fflush(stdout);
            sigwait(&signals, &(int){0});
        }
    }
    return 0;
}
