#pragma once

#include "samples/space.h"

// Each exec maps a vDSO, which tells the width of the new program.
void xp_space_set_32_bit(xp_space *space, bool is_32_bit, uint64_t moment);
