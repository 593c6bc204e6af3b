#include "xperf/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/memory.h"

// By default each of these would end xperf at once, with its file unfinished and its workload left
// running. The first kind ask it to end, and the second mean nothing to it unless a command says
// so.
static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGXCPU, SIGPWR};
static const int idle_signals[] = {SIGUSR1, SIGUSR2, SIGIO, SIGVTALRM, SIGPROF, SIGSTKFLT};

// One bit per signal, and 32 places higher one for its second arrival.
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

static void do_nothing(int number) {
    (void)number;
}

// A signal that is ignored stays so, as nohup asks, and then the workload ignores it too. One that
// is caught is back to its default in the workload.
static void replace_default(int number, struct sigaction action) {
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(number, &action, NULL);
}

void xp_catch_interrupts(void) {
    xp_signal_catch(SIGINT);
    xp_signal_catch(SIGTERM);
    for (size_t i = 0; i < XP_LENGTH(interrupts); i++)
        replace_default(interrupts[i], (struct sigaction){.sa_handler = note_arrival});
    const struct sigaction carry_on = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < XP_LENGTH(idle_signals); i++)
        replace_default(idle_signals[i], carry_on);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        replace_default(number, carry_on);
}

int xp_interrupted(void) {
    for (size_t i = 0; i < XP_LENGTH(interrupts); i++)
        if (atomic_load(&arrived) & bit_of(interrupts[i]))
            return interrupts[i];
    return 0;
}
