// Spends its time in two calls that are inlined into `outer`.
static volatile long sum;

static inline __attribute__((always_inline)) void innermost(long count) {
    for (long i = 0; i < count; i++)
        sum += i;
}

static inline __attribute__((always_inline)) void middle(long count) {
    innermost(count);
}

__attribute__((noinline)) void outer(long count) {
    middle(count);
}

int main(void) {
    outer(40000000);
    return 0;
}
