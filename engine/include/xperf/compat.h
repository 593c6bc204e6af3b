#pragma once
// Tells the 32-bit processes of a 64-bit kernel, whose system calls have other numbers.

#include "xperf/recording.h"

// For a row of a session's current batch. Such a process has its vDSO below 4 GiB.
bool xp_sample_is_32_bit(const xp_sample *sample);
