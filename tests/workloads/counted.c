// Does known amounts of work for the tests of counting. Each argument is a step:
//   touch N         faults N pages in
//   thread NAME N   a thread with that name touches N pages, and is joined
//   many COUNT N    COUNT threads, eight at a time, each touch N pages
//   nest DEPTH N    a thread touches N pages while its own child, one level deeper, touches N + 100
//   stay NAME N     like thread, but the thread then sleeps for good
//   exec N          a second thread execs this program anew, to touch N pages
//   read SIZE N     N reads of SIZE bytes
//   spin MS         uses that much CPU time
//   sleep MS
//   say TEXT        prints a line
//   wait            waits for a line on standard input
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef struct job {
    const char *name;
    long pages, depth;
    sem_t *done;
} job;

static void touch(long pages) {
    size_t size = pages * getpagesize();
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        ((volatile char *)memory)[i * getpagesize()] = 1;
    munmap(memory, size);
}

static void *work(void *argument) {
    job *self = argument, inner = {self->name, self->pages + 100, self->depth - 1, NULL};
    pthread_t child = 0;
    pthread_setname_np(pthread_self(), self->name);
    if (self->depth > 1)
        pthread_create(&child, NULL, work, &inner);
    touch(self->pages);
    if (self->depth > 1)
        pthread_join(child, NULL);
    if (self->done && sem_post(self->done) == 0)
        pause();
    return NULL;
}

static void run_threads(job task, long count) {
    pthread_t threads[8];
    for (long started; count > 0; count -= started) {
        for (started = 0; started < 8 && started < count; started++)
            pthread_create(&threads[started], NULL, work, &task);
        for (long i = 0; i < started; i++)
            task.done ? sem_wait(task.done) : pthread_join(threads[i], NULL);
    }
}

static void *exec_anew(void *pages) {
    execl("/proc/self/exe", "anew", "touch", pages, NULL);
    return NULL;
}

static void exec_in_thread(const char *pages) {
    pthread_t thread;
    pthread_create(&thread, NULL, exec_anew, (void *)pages);
    pthread_join(thread, NULL);
}

static void read_zeros(long size, long count) {
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    while (count-- > 0 && read(fd, buffer, size) == size) {
    }
    close(fd);
}

static void spin(long milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
    }
}

int main(int argc, char **argv) {
    static sem_t done;
    sem_init(&done, 0, 0);
    for (char **word = argv + 1; word < argv + argc;) {
        const char *step = *word++;
        if (!strcmp(step, "wait")) {
            getchar();
            continue;
        }
        const char *first = *word++;
        if (!strcmp(step, "touch"))
            touch(atol(first));
        else if (!strcmp(step, "exec"))
            exec_in_thread(first);
        else if (!strcmp(step, "spin"))
            spin(atol(first));
        else if (!strcmp(step, "sleep"))
            usleep(1000 * atol(first));
        else if (!strcmp(step, "say"))
            dprintf(STDOUT_FILENO, "%s\n", first);
        else if (!strcmp(step, "read"))
            read_zeros(atol(first), atol(*word++));
        else if (!strcmp(step, "many"))
            run_threads((job){"many", atol(*word++), 1, NULL}, atol(first));
        else if (!strcmp(step, "nest"))
            run_threads((job){"nest", atol(*word++), atol(first), NULL}, 1);
        else
            run_threads((job){first, atol(*word++), 1, strcmp(step, "stay") ? NULL : &done}, 1);
    }
    return 0;
}
