#pragma once
// Decides which object a mapping record stands for, and names it as perf does.

#include "base/cursor.h"
#include "samples/machine.h"

// MMAP and MMAP2.
void xp_apply_mapping(xp_machine *machine, const uint8_t *record, uint64_t moment);
void xp_apply_kernel_symbol(xp_machine *machine, xp_cursor body, uint64_t moment);
void xp_apply_build_id(xp_machine *machine, uint16_t misc, xp_cursor body);
