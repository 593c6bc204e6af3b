// Sleeps a few times, in a function of its own.
#include <unistd.h>

__attribute__((noinline)) int take_a_nap(void) {
    return usleep(1000) + 1;
}

int main(void) {
    int naps = 0;
    while (naps < 30)
        naps += take_a_nap();
    return 0;
}
