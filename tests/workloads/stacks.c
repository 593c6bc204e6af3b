// Spends time under call chains that are known exactly: stacks SHAPE MILLISECONDS [AMOUNT].
// It is built with -O2, so nothing here may be inlined or become a tail call.
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

static volatile long sink;
static long milliseconds, amount;

KEPT void leaf(void) {
    for (int i = 0; i < 200000; i++)
        sink++;
}

KEPT int has_time_left(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;
}

KEPT void spin(void) {
    while (has_time_left())
        leaf();
}

#ifndef LIBRARY
KEPT void load_row(char *row, const char *from, size_t size) {
    memcpy(row, from, size);
    sink++;
}

KEPT void scan(void) {
    static char from[1 << 18], row[sizeof from];
    while (has_time_left())
        load_row(row, from, sizeof from);
}

// Most of the buffer is never touched, so most of its pages are not in memory.
KEPT void with_buffer(void) {
    volatile char *buffer = alloca(amount);
    buffer[0] = buffer[amount / 2] = 1;
    spin();
    sink += buffer[0];
}

KEPT void with_100_kb(void) {
    volatile char buffer[100000];
    for (size_t i = 0; i < sizeof buffer; i++)
        buffer[i] = 1;
    spin();
    sink += buffer[0];
}

KEPT void recurse(long depth) {
    volatile char locals[100];
    locals[0] = 1;
    if (depth > 1)
        recurse(depth - 1);
    else
        spin();
    sink += locals[0];
}

KEPT void with_secret(void) {
    volatile char secret[64];
    for (int i = 0; i < 64; i++)
        secret[i] = 'A' + i * 7 % 26;
    spin();
    for (int i = 0; i < 64; i++)
        putchar(secret[i]);
}

KEPT void *in_thread(void *unused) {
    with_100_kb();
    return unused;
}

KEPT void on_signal(int number) {
    spin();
    sink += number;
}

KEPT void raise_signal(int flags) {
    stack_t own = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    sigaltstack(&own, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
    sink++;
}

KEPT void in_fiber(void) {
    if (amount)
        with_100_kb();
    else
        spin();
    sink++;
}

KEPT void start_fiber(void) {
#ifdef __GLIBC__
    static ucontext_t first, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18};
    fiber.uc_link = &first;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&first, &fiber);
#endif
    sink++;
}

KEPT int compare(const void *a, const void *b) {
    spin();
    return *(const int *)a - *(const int *)b;
}

KEPT void sort(void) {
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof *numbers, compare);
    sink += numbers[0];
}

KEPT void use_library(const char *path) {
#ifndef STATIC
    void (*entry)(long) = (void (*)(long))dlsym(dlopen(path, RTLD_NOW), "in_library");
    entry(milliseconds);
#endif
    sink += *path;
}

KEPT long probed(long number) {
    return number + sink;
}

KEPT void call_probed(void) {
    for (long i = 0; i < amount; i++)
        sink = probed(i);
}

// Its large frame makes each sample's stack memory add up quickly.
KEPT void touch_pages(void) {
    volatile char locals[20000];
    memset((char *)locals, 1, sizeof locals);
    volatile char *pages =
        mmap(NULL, amount * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, amount * 4096, MADV_NOHUGEPAGE);
    for (long i = 0; i < amount; i++)
        pages[i * 4096] = locals[0];
}

KEPT void *do_nothing(void *unused) {
    return unused;
}

KEPT void start_threads(void) {
    pthread_t thread;
    for (long i = 0; i < amount && !pthread_create(&thread, NULL, do_nothing, NULL); i++)
        pthread_join(thread, NULL);
}

int main(int count, char **words) {
    const char *shape = words[1];
    milliseconds = atol(words[2]);
    amount = count > 3 ? atol(words[3]) : 0;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    if (!strcmp(shape, "copy"))
        scan();
    if (!strcmp(shape, "buffer"))
        with_buffer();
    if (!strcmp(shape, "100kb"))
        with_100_kb();
    if (!strcmp(shape, "deep"))
        recurse(amount);
    if (!strcmp(shape, "secret"))
        with_secret();
    if (!strcmp(shape, "thread") && !pthread_create(&thread, &attributes, in_thread, NULL))
        pthread_join(thread, NULL);
    if (!strcmp(shape, "signal"))
        raise_signal(amount ? SA_ONSTACK : 0);
    if (!strcmp(shape, "fiber"))
        start_fiber();
    if (!strcmp(shape, "sort"))
        sort();
    if (!strcmp(shape, "library"))
        use_library(words[3]);
    if (!strcmp(shape, "probed"))
        call_probed();
    if (!strcmp(shape, "threads"))
        start_threads();
    if (!strcmp(shape, "faults"))
        touch_pages();
    return 0;
}
#else
KEPT void in_library(long wanted) {
    milliseconds = wanted;
    spin();
    sink += amount;
}
#endif
