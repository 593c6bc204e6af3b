#pragma once
#include "xperf/output.h"

// Writes formatted digits, with commas between the thousands.
void xp_put_grouped(xp_output *output, const char *digits);
