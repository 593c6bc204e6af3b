// Functions that end in every way that C has, and take every kind of argument. Each word on the
// command line runs one scene.
#include <sched.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

enum { CALLS = 100, PAUSE_US = 3000 };

volatile long sink;
static jmp_buf escape;

// Leaves by longjmp from the deepest level when `escapes` is set.
KEPT long descend(int depth, int escapes) {
    if (!depth && escapes)
        longjmp(escape, 1);
    sink = depth ? descend(depth - 1, escapes) : 0;
    return depth;
}

KEPT long doubled(long n) {
    usleep(PAUSE_US);
    return 2 * n;
}

// Tail calls: within the program, into a library, on a condition, and through a pointer.
KEPT long delegate(long n) {
    return doubled(n + 1);
}

KEPT int nap(long n) {
    (void)n;
    return usleep(PAUSE_US);
}

KEPT long odd_only(long n) {
    return n & 1 ? doubled(n) : -n;
}

long (*volatile chosen)(long) = doubled;

KEPT long dispatch(long n) {
    return chosen(n);
}

KEPT long by_case(long n) {
    switch (n % 8) {
    case 0:
        return sink + 10;
    case 1:
        return sink * 3;
    case 2:
        sink = 0;
        return 2;
    case 3:
        return sink ^ 5;
    case 4:
        return sink - 7;
    case 5:
        return sink >> 2;
    default:
        return -1;
    }
}

// A jump through a table that no pattern gives away.
KEPT long by_label(long n) {
    static void *const labels[] = {&&even, &&odd};
    goto *labels[n & 1];
even:
    return sink + 1;
odd:
    return sink * 7;
}

__attribute__((cold)) KEPT void complain(long n) {
    sink = n;
}

KEPT long rarely(long n) {
    if (n % 10 == 0) {
        complain(n);
        complain(n + 1);
        return -1;
    }
    return n;
}

// Its first instruction is the head of its loop.
KEPT long spin(volatile long *left) {
    while (--*left > 0) {
    }
    return 0;
}

KEPT void empty(void) {
    __asm__ volatile("");
}

typedef struct table {
    const char *name;
    int rows;
    unsigned flags : 3, level : 5;
    struct table *parent;
    char tag[8];
    short widths[4];
} table;

typedef struct pair {
    int low, high;
} pair;

// It lies in a page that nothing else touches.
static const char far_away[3 * 65536] = {
    [65536 + 4090] = 'a', 'c', 'r', 'o', 's', 's', ' ', 'p', 'a', 'g', 'e', 's'};

KEPT int open_table(const char *name, table *table, double scale, pair range, signed char step,
                    long d, long e, long seventh) {
    sink = (long)name + (long)table + (long)scale + range.low + range.high + step + d + e + seventh;
    return table ? -table->rows : 0;
}

__attribute__((section(".probes"))) volatile unsigned short shop_request_semaphore;

KEPT static void serve(int number, const char *text) {
    // Nothing fires unless the tracer has raised the semaphore.
    if (shop_request_semaphore && number % 2)
        STAP_PROBE3(shop, request, -number, text, 7);
    else if (shop_request_semaphore)
        STAP_PROBE3(shop, request, -number, "even", sink);
}

static void open_tables(void) {
    table root = {.name = "root", .rows = 1};
    table users = {"users", 42, 5, 17, &root, "tagged", {1, -2, 3, 4}};
    open_table("first", &users, 1.5, (pair){3, -4}, -5, 6, 7, 8);
    open_table(far_away + 65536 + 4090, &root, 1.5, (pair){3, -4}, -5, 6, 7, 8);
    open_table((const char *)8, NULL, 1.5, (pair){3, -4}, -5, 6, 7, 8);
}

// Four grandchildren take turns on one CPU, and end one by one after 1,000 calls in all.
static void run_siblings(void) {
    if (fork() == 0) {
        for (int child = 1; child <= 4; child++) {
            if (fork() != 0)
                continue;
            for (int i = 0; i < child * CALLS; i++) {
                by_case(i);
                sched_yield();
            }
            _exit(0);
        }
        while (wait(NULL) > 0) {
        }
        _exit(0);
    }
    wait(NULL);
}

static void play(const char *scene) {
    static const struct {
        const char *name;
        long (*call)(long);
        int count;
    } simple[] = {{"delegate", delegate, 4},   {"doubled", doubled, 3},
                  {"odd_only", odd_only, 4},   {"dispatch", dispatch, 4},
                  {"by_case", by_case, CALLS}, {"by_label", by_label, CALLS},
                  {"rarely", rarely, CALLS}};
    for (size_t i = 0; i < sizeof simple / sizeof *simple; i++)
        for (int n = 0; !strcmp(scene, simple[i].name) && n < simple[i].count; n++)
            simple[i].call(n);
    for (volatile int n = 0; n < CALLS; n++) {
        if (!strcmp(scene, "descend") && !setjmp(escape))
            descend(2, n % 10 == 0);
        if (!strcmp(scene, "spin"))
            spin(&(long){5});
        if (!strcmp(scene, "empty"))
            empty();
        if (!strcmp(scene, "nap") && n < 4)
            nap(n);
        if (!strcmp(scene, "serve") && n < 4) {
            sink = 9;
            serve(n, "odd");
        }
    }
    if (!strcmp(scene, "tables"))
        open_tables();
    if (!strcmp(scene, "fork") && fork() > 0) {
        wait(NULL);
        exit(0);
    }
    if (!strcmp(scene, "siblings"))
        run_siblings();
    if (!strcmp(scene, "wait") && puts("ready") >= 0 && !fflush(stdout))
        getchar();
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        play(argv[i]);
    return 0;
}
