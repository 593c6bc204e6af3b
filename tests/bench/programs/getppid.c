// Makes a cheap system call, or calls an empty function, many times. Prints the seconds of CPU time
// that those took.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) void empty(void) {
    __asm__ volatile("");
}

// It starts with a push, which the kernel emulates under a probe. Other instructions are stepped.
__attribute__((noipa, optimize("O0"))) void framed(void) {
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words) {
    long calls = count > 2 ? atol(words[2]) : 1;
    const char *name = count > 1 ? words[1] : "";
    void (*function)(void) = !strcmp(name, "empty")    ? empty
                             : !strcmp(name, "framed") ? framed
                                                       : NULL;
    double start = now();
    for (long i = 0; i < calls; i++) {
        if (function)
            function();
        else
            getppid();
    }
    printf("%.6f\n", (now() - start) / 1e9);
    return 0;
}
