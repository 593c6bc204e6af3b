// `parse` and `render` both reach `mix`, the first through the inlined `scan`. Each has work of its
// own.
static volatile long sum;

#define WORK(count)                                                                                \
    for (long i = 0; i < (count); i++)                                                             \
    sum += i

__attribute__((noinline)) void mix(long count) {
    WORK(count);
}

static inline __attribute__((always_inline)) void scan(long count) {
    mix(count);
    WORK(count);
}

__attribute__((noinline)) void parse(long count) {
    scan(count);
    WORK(count);
}

__attribute__((noinline)) void render(long count) {
    mix(count);
    WORK(count);
}

int main(void) {
    for (int round = 0; round < 10; round++) {
        parse(2000000);
        render(2000000);
    }
    return 0;
}
