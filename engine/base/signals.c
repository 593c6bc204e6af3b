#include "xperf/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/memory.h"

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};

// One bit per signal, and 32 places higher one for its second arrival.
// The engine's only mutable global.
static _Atomic uint64_t arrived;

static uint64_t bit_of(int number) {
    return (uint64_t)1 << (number - 1);
}

static void note_arrival(int number) {
    atomic_fetch_or(&arrived, bit_of(number));
}

void xp_signal_catch(int number) {
    struct sigaction action = {.sa_handler = note_arrival};
    sigaction(number, &action, NULL);
}

static void note_or_yield(int number) {
    uint64_t first = bit_of(number), second = first << 32;
    if (atomic_fetch_or(&arrived, first) & first && atomic_fetch_or(&arrived, second) & second) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void xp_catch_two_interrupts(void) {
    struct sigaction action = {.sa_handler = note_or_yield};
    sigaction(SIGINT, &action, NULL);
}

bool xp_signal_take(int number) {
    return atomic_fetch_and(&arrived, ~bit_of(number)) & bit_of(number);
}

void xp_catch_interrupts(void) {
    // nohup's choice stands.
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    for (size_t i = 0; i < XP_LENGTH(interrupts); i++)
        if (interrupts[i] != SIGHUP || hangup.sa_handler != SIG_IGN)
            xp_signal_catch(interrupts[i]);
}

int xp_interrupted(void) {
    for (size_t i = 0; i < XP_LENGTH(interrupts); i++)
        if (atomic_load(&arrived) & bit_of(interrupts[i]))
            return interrupts[i];
    return 0;
}
