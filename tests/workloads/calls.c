// Two threads that spend their time in a few functions, one of them recursive.
#include <pthread.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void churn(unsigned long rounds) {
    while (rounds--)
        sink += rounds;
}

__attribute__((noinline)) static void descend(int depth) {
    churn(2000000);
    if (depth)
        descend(depth - 1);
    sink++;
}

static void *work(void *unused) {
    descend(15);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    churn(20000000);
    return pthread_join(thread, NULL);
}
