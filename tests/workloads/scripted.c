// Does known amounts of what the shipped scripts measure, each in a thread or process of its own
// name.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MS = 1000000, PAGES = 300, BLOCK = 4096 };

static int scale = 1, lock, ping[2], pong[2];

__attribute__((noipa)) void nap(long milliseconds) {
    nanosleep(&(struct timespec){0, milliseconds * MS}, NULL);
    __asm__ volatile("");
}

// Sleeps 5 ms at each level.
__attribute__((noipa)) void descend(int levels) {
    nap(5);
    if (levels > 1)
        descend(levels - 1);
    __asm__ volatile("");
}

__attribute__((noipa)) void touch(volatile char *pages) {
    for (long i = 0; i < PAGES; i++)
        pages[i * getpagesize()] = 1;
}

static void *sleeper(void *unused) {
    prctl(PR_SET_NAME, "sleeper");
    nap(50);
    return unused;
}

static void *waiter(void *unused) {
    prctl(PR_SET_NAME, "waiter");
    printf("lock %p\n", (void *)&lock);
    syscall(SYS_futex, &lock, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 30 * MS});
    return unused;
}

static void *writer(void *unused) {
    prctl(PR_SET_NAME, "writer");
    int null = open("/dev/null", O_WRONLY);
    for (int i = 0; i < 20000; i++)
        if (write(null, (char[77]){0}, 77) != 77)
            abort();
    for (int i = 0; i < 7; i++)
        open("/no/such/file", O_RDONLY);
    return unused;
}

static void *toucher(void *unused) {
    prctl(PR_SET_NAME, "toucher");
    size_t size = (size_t)PAGES * getpagesize();
    int file = memfd_create("pages", 0);
    if (ftruncate(file, size))
        abort();
    touch(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    return unused;
}

static void *flusher(void *unused) {
    prctl(PR_SET_NAME, "flusher");
    int file = open("direct", O_WRONLY | O_CREAT | O_DIRECT, 0600);
    void *block = memset(aligned_alloc(BLOCK, BLOCK), 1, BLOCK);
    for (int i = 0; i < 25 * scale && write(file, block, BLOCK) == BLOCK; i++)
        continue;
    free(block);
    return unused;
}

// Prints its voluntary and forced switches. Those before its renaming go by its creator's name.
static void *echo(void *unused) {
    char byte;
    struct rusage before, after;
    prctl(PR_SET_NAME, "echo");
    getrusage(RUSAGE_THREAD, &before);
    while (read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1)
        continue;
    getrusage(RUSAGE_THREAD, &after);
    printf("echo %ld %ld\n", after.ru_nvcsw - before.ru_nvcsw, after.ru_nivcsw - before.ru_nivcsw);
    return unused;
}

static void *caller(void *unused) {
    char byte = 0;
    pthread_t other;
    prctl(PR_SET_NAME, "caller");
    if (pipe(ping) || pipe(pong) || pthread_create(&other, NULL, echo, NULL))
        abort();
    for (int i = 0; i < 40 * scale; i++) {
        if (scale == 1)
            usleep(200);
        if (write(ping[1], &byte, 1) != 1 || read(pong[0], &byte, 1) != 1)
            abort();
    }
    close(ping[1]);
    pthread_join(other, NULL);
    return unused;
}

static void *spawner(void *unused) {
    prctl(PR_SET_NAME, "spawner");
    for (int i = 0; i < 6 * scale; i++) {
        if (!fork()) {
            prctl(PR_SET_NAME, "mayfly");
            if (scale == 1)
                nap(2);
            _exit(0);
        }
        wait(NULL);
    }
    return unused;
}

// Goes back and forth between the first two CPUs.
static void *hopper(void *unused) {
    for (int i = 0; i < 6; i++) {
        unsigned long cpus = 1 << i % 2;
        syscall(SYS_sched_setaffinity, 0, sizeof cpus, &cpus);
        prctl(PR_SET_NAME, "hopper");
    }
    return unused;
}

static void *recurser(void *unused) {
    prctl(PR_SET_NAME, "recurser");
    descend(3);
    return unused;
}

__attribute__((noipa)) void try_lock(void) {
    syscall(SYS_futex, &lock, FUTEX_WAIT_PRIVATE, 1, NULL);
}

// Makes the roles after it repeat enough for a JIT to settle.
static void *repeater(void *unused) {
    scale = 150;
    for (int i = 0; i < 4000; i++)
        try_lock();
    return unused;
}

static void *run_true(void *unused) {
    nap(200);
    execlp("true", "true", NULL);
    return unused;
}

static void *linger(void *unused) {
    prctl(PR_SET_NAME, "lingerer");
    nap(200);
    return unused;
}

// Starts a process whose second thread does `work`, while its first waits or ends.
static void start_process(const char *name, void *(*work)(void *), int first_ends) {
    pthread_t second;
    if (!fork()) {
        prctl(PR_SET_NAME, name);
        pthread_create(&second, NULL, work, NULL);
        if (first_ends)
            syscall(SYS_exit, 0);
        pause();
    }
    wait(NULL);
}

static void *replacer(void *unused) {
    start_process("replacer", run_true, 0);
    return unused;
}

static void *leaver(void *unused) {
    start_process("leaver", linger, 1);
    return unused;
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void *(*run)(void *);
    } roles[] = {{"sleeper", sleeper}, {"waiter", waiter},     {"writer", writer},
                 {"toucher", toucher}, {"flusher", flusher},   {"caller", caller},
                 {"spawner", spawner}, {"recurser", recurser}, {"repeater", repeater},
                 {"hopper", hopper},   {"replacer", replacer}, {"leaver", leaver}};
    for (int word = 1; word < count; word++) {
        for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
            pthread_t thread;
            if (!strcmp(words[word], roles[i].name) &&
                !pthread_create(&thread, NULL, roles[i].run, NULL))
                pthread_join(thread, NULL);
        }
    }
    return 0;
}
