// A server for the tests of metrics' inputs: served FILE REQUESTS PAGES...
//
// A thread for each PAGES answers REQUESTS requests, and touches that many pages for each. After
// each request it rewrites FILE in place with its count. A %d in FILE stands for the thread's id.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static char **words;

static void *serve(void *pages) {
    size_t size = atol(pages) * getpagesize();
    char path[256];
    snprintf(path, sizeof path, words[1], gettid());
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_TRUNC, 0644);
    for (long served = 1; served <= atol(words[2]); served++) {
        char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t at = 0; at < size; at += getpagesize())
            ((volatile char *)memory)[at] = 1;
        munmap(memory, size);
        if (ftruncate(fd, 0) == 0)
            dprintf(fd, "%ld\n", served);
    }
    close(fd);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[16];
    words = argv;
    for (int i = 3; i < argc; i++)
        pthread_create(&threads[i - 3], NULL, serve, argv[i]);
    for (int i = 3; i < argc; i++)
        pthread_join(threads[i - 3], NULL);
    printf("served %s requests\n", argv[2]);
    return 0;
}
