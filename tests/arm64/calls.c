// Spends three quarters of its cycles in heavy and a quarter in light, both called through outer.
static volatile unsigned long sink;

__attribute__((noinline)) static void heavy(void) {
    for (int i = 0; i < 3000000; i++)
        sink++;
}

__attribute__((noinline)) static void light(void) {
    for (int i = 0; i < 1000000; i++)
        sink++;
}

__attribute__((noinline)) static void outer(void) {
    heavy();
    light();
    sink = 0;
}

int main(void) {
    for (int i = 0; i < 5; i++)
        outer();
    return 0;
}
