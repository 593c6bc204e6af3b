#pragma once
#include <stdint.h>

#include "xperf/output.h"

// A sample's data_src in perf's words: its digits, then "|OP LOAD|LVL L1 hit|SNP None|TLB ..." and
// the same for LCK and BLK.
void xp_data_source_put(xp_output *output, uint64_t source);
