// Programs whose time goes to known places: waiting SCENE [AMOUNT]. Each prints "ready" once
// it is under way, or the lifetime of its first thread when it ends.
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The empty statement after a call keeps the compiler from making it a jump.
#define KEPT __attribute__((noinline))
#define STAY() __asm__ volatile("")

static long unit_ns;
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t meeting;

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline __attribute__((always_inline)) void sleep_until(long time) {
    struct timespec until = {time / 1000000000, time % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, function, argument);
    return thread;
}

KEPT static void compute(long until) {
    while (now_ns() < until)
        for (volatile int i = 0; i < 2000; i++)
            ;
}

KEPT static void nap(long until) {
    sleep_until(until);
    STAY();
}

KEPT static void take_ledger(void) {
    pthread_mutex_lock(&ledger_lock);
    pthread_mutex_unlock(&ledger_lock);
    STAY();
}

// Its unlock is a jump, so it is not on the stack when a waiter is woken.
KEPT static void hog_ledger(long until) {
    pthread_mutex_lock(&ledger_lock);
    pthread_barrier_wait(&meeting);
    sleep_until(until);
    pthread_mutex_unlock(&ledger_lock);
}

static void *hog(void *until) {
    hog_ledger(*(long *)until);
    return NULL;
}

static void *taker(void *unused) {
    take_ledger();
    return unused;
}

KEPT static void *idle_worker(void *unused) {
    pthread_mutex_lock(&queue_lock);
    while (pthread_cond_wait(&queue_filled, &queue_lock) == 0)
        ;
    return unused;
}

// One unit of computing, two of sleep, and one of waiting for a lock.
static void phases(int idlers, int takers) {
    long began = now_ns(), end = began + 4 * unit_ns;
    for (int i = 0; i < idlers; i++)
        start(idle_worker, NULL);
    start(hog, &end);
    pthread_barrier_wait(&meeting);
    compute(began + unit_ns);
    nap(began + 3 * unit_ns);
    pthread_t others[2];
    for (int i = 0; i < takers; i++)
        others[i] = start(taker, NULL);
    take_ledger();
    for (int i = 0; i < takers; i++)
        pthread_join(others[i], NULL);
    printf("%ld\n", now_ns() - began);
}

KEPT static void *cross_locks(void *first) {
    pthread_mutex_lock(first);
    pthread_barrier_wait(&meeting);
    pthread_mutex_lock(first == &ledger_lock ? &index_lock : &ledger_lock);
    return NULL;
}

KEPT static void await_reply(int fd) {
    char byte;
    if (read(fd, &byte, 1) < 0)
        abort();
}

// A deadlock, four idle threads, and a first thread that reads a silent socket.
static void stuck(void) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    start(cross_locks, &ledger_lock);
    start(cross_locks, &index_lock);
    for (int i = 0; i < 4; i++)
        start(idle_worker, NULL);
    alarm(60);
    puts("ready");
    fflush(stdout);
    await_reply(ends[0]);
    STAY();
}

KEPT static void *echo(void *ends) {
    for (char byte; read(((int *)ends)[0], &byte, 1) == 1;)
        if (write(((int *)ends)[1], &byte, 1) != 1)
            break;
    return NULL;
}

// Waits of a few microseconds each.
static void ping_pong(long round_trips) {
    int there[2], back[2];
    if (pipe(there) || pipe(back))
        abort();
    long began = now_ns();
    int ends[2] = {there[0], back[1]};
    if (fork() == 0) {
        close(there[1]);
        echo(ends);
        _exit(0);
    }
    for (long i = 0; i < round_trips && write(there[1], "x", 1) == 1; i++)
        await_reply(back[0]);
    printf("%ld\n", now_ns() - began);
}

// Futex calls that never wait.
static void wake_nobody(long calls) {
    for (int word = 0; calls > 0; calls--)
        syscall(SYS_futex, &word, calls % 2 ? FUTEX_WAKE : FUTEX_WAIT, 1, NULL);
}

int main(int count, char **words) {
    const char *scene = count > 1 ? words[1] : "phases";
    long amount = count > 2 ? atol(words[2]) : 100;
    unit_ns = amount * 1000000;
    pthread_barrier_init(&meeting, NULL, 2);
    if (strcmp(scene, "stuck") == 0)
        stuck();
    else if (strcmp(scene, "ping-pong") == 0)
        ping_pong(amount);
    else if (strcmp(scene, "wake") == 0)
        wake_nobody(amount);
    else if (strcmp(scene, "pool") == 0)
        phases(16, 2);
    else
        phases(0, 0);
    STAY();
    return 0;
}
