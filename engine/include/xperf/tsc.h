#pragma once

// Ticks of x86's time-stamp counter in a second; 0 on other CPUs.
double xp_tsc_frequency(void);
