#pragma once
#include <stdbool.h>

// From now on `number` sets a flag and interrupts the main thread's waits instead of ending xperf.
void xp_signal_catch(int number);
// Whether the signal arrived since the last call.
bool xp_signal_take(int number);

// For commands that have something to finish: catches the signals that ask a program to end, such
// as SIGINT, SIGTERM and SIGHUP, and carries on through those that mean nothing to it, as SIGUSR2.
void xp_catch_interrupts(void);
// Catches SIGINT, but lets the third end xperf: a user's code may never look at the flag.
void xp_catch_two_interrupts(void);
// The number of such a signal that has arrived, or 0. It stays set.
int xp_interrupted(void);

// Has a function called, if it is not NULL, before xperf ends because an input was truncated.
void xp_before_input_failure(int (*clean_up)(void));
