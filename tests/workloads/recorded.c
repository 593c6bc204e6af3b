// Does what its words say, in order, for the recorder's tests:
//   spin MS     burns CPU time in `spin_here`     calls N    calls `probed_function` N times
//   writes N    writes N times 77 bytes           touch N    faults in N pages
//   fork        goes on in a child as well        sleep MS
//   ready       prints "ready", and waits for SIGUSR1
//   threads N   starts N threads; each makes one call to getppid after the SIGUSR1 of `ready`
//   swarm N     starts a chain of N such threads, each begun by the one before, without waiting
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static sem_t released, finished;
static long thread_count;
volatile long watched_variable;

__attribute__((noinline)) void probed_function(void) {
    watched_variable = 1;
}

__attribute__((noinline)) void spin_here(long milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int i = 0; i < 200000; i++)
            ;
}

static void start_thread(long followers);

static void *run_thread(void *followers) {
    pthread_setname_np(pthread_self(), "helper");
    if (followers) {
        usleep(300);
        start_thread((long)followers - 1);
    }
    sem_wait(&released);
    getppid();
    sem_post(&finished);
    return NULL;
}

static void start_thread(long followers) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    if (pthread_create(&thread, &attributes, run_thread, (void *)followers))
        abort();
}

static void await_signal(const sigset_t *signals) {
    int number;
    puts("ready");
    fflush(stdout);
    sigwait(signals, &number);
    for (long i = 0; i < thread_count; i++)
        sem_post(&released);
    for (; thread_count > 0; thread_count--)
        sem_wait(&finished);
}

static void touch(long pages) {
    long page = getpagesize();
    char *memory = mmap(NULL, pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        memory[i * page] = 1;
}

static void repeat(const char *action, long count) {
    static const char bytes[77];
    int null = open("/dev/null", O_WRONLY);
    for (long i = 0; i < count; i++) {
        if (!strcmp(action, "calls"))
            probed_function();
        else if (!strcmp(action, "threads"))
            start_thread(0);
        else if (write(null, bytes, sizeof bytes) < 0)
            abort();
    }
}

int main(int argc, char **argv) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sem_init(&released, 0, 0);
    sem_init(&finished, 0, 0);
    for (int i = 1; i < argc; i++) {
        const char *action = argv[i];
        long count = i + 1 < argc && atol(argv[i + 1]) ? atol(argv[++i]) : 0;
        thread_count += !strcmp(action, "threads") || !strcmp(action, "swarm") ? count : 0;
        if (!strcmp(action, "spin"))
            spin_here(count);
        else if (!strcmp(action, "sleep"))
            usleep(count * 1000);
        else if (!strcmp(action, "touch"))
            touch(count);
        else if (!strcmp(action, "swarm"))
            start_thread(count - 1);
        else if (!strcmp(action, "ready"))
            await_signal(&signals);
        else if (strcmp(action, "fork") != 0)
            repeat(action, count);
        else if (fork() < 0)
            abort();
    }
    while (wait(NULL) > 0)
        ;
    return 0;
}
