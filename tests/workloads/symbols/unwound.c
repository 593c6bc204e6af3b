// Spends time under each kind of frame that is hard to unwind. With an argument, under 30 KB of
// stack instead.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SEPARATE __attribute__((noinline))

static volatile long sink;

static long cpu_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define FOR_A_WHILE for (long end = cpu_milliseconds() + 25; cpu_milliseconds() < end;)

SEPARATE static void spin(void) {
    FOR_A_WHILE
    for (int i = 0; i < 20000; i++)
        sink += i;
}

SEPARATE static void on_signal(int number) {
    spin();
    sink += number;
}

SEPARATE static void raises_signal(void) {
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    sink++;
}

SEPARATE static void calls_stubs(const char *text) {
    FOR_A_WHILE
    for (int i = 0; i < 20000; i++)
        sink += strlen(text + (sink & 1));
}

SEPARATE static void calls_vdso(void) {
    struct timespec now;
    FOR_A_WHILE
    for (int i = 0; i < 2000; i++)
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    sink++;
}

SEPARATE static void realigns(size_t size) {
    volatile char aligned[64] __attribute__((aligned(64))), *varying = alloca(size);
    aligned[0] = varying[0] = 1;
    spin();
    sink += aligned[0] + varying[0];
}

SEPARATE static void recurses(int depth) {
    volatile char padding[1000];
    padding[0] = depth;
    __asm__("" : : "r"(padding)); // or clang keeps only its first byte
    if (depth)
        recurses(depth - 1);
    else
        spin();
    sink += padding[0];
}

SEPARATE static void *in_thread(void *result) {
    spin();
    sink++;
    return result;
}

int main(int count, char **words) {
    recurses(count > 1 ? 30 : 2);
    if (count > 1)
        return 0;
    raises_signal();
    calls_stubs(words[0] + strlen(words[0]) - 2);
    calls_vdso();
    realigns(100 + sink % 2);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    return pthread_join(thread, NULL) + (sink == 1);
}
