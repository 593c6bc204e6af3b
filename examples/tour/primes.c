// Three phases with different costs: sieving touches fresh memory, the other two only compute.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef LIMIT
#define LIMIT 30000000
#endif

__attribute__((noinline)) static void sieve(bool *composite) {
    for (long n = 2; n * n < LIMIT; n++)
        for (long multiple = n * n; !composite[n] && multiple < LIMIT; multiple += n)
            composite[multiple] = true;
}

__attribute__((noinline)) static int count_twins(const bool *composite) {
    int twins = 0;
    for (int n = 3; n + 2 < LIMIT; n++)
        twins += !composite[n] && !composite[n + 2];
    return twins;
}

__attribute__((noinline)) static bool check_by_division(const bool *composite) {
    for (int n = 2; n < LIMIT / 20; n++) {
        int divisor = 2;
        while (divisor * divisor <= n && n % divisor != 0)
            divisor++;
        if (composite[n] != (divisor * divisor <= n))
            return false;
    }
    return true;
}

int main(void) {
    bool *composite = calloc(LIMIT, sizeof *composite);
    if (!composite)
        return 1;
    sieve(composite);
    printf("%d pairs of twin primes below %d\n", count_twins(composite), LIMIT);
    bool right = check_by_division(composite);
    free(composite);
    return !right;
}
