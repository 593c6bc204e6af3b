#pragma once
// Reads a ring that the kernel writes backwards, over its own oldest records.

#include "base/output.h"
#include "xperf/ring.h"

// Adds the records since the last snapshot, oldest first, so that readers need not know of such
// rings. True if older ones are missing. The kernel drops what it would write meanwhile.
bool xp_take_snapshot(xp_ring *ring, xp_output *records);
// Fills an empty output with the same records, newest first. It neither takes them nor stops the
// kernel.
void xp_glance_at_ring(const xp_ring *ring, xp_output *newest_first);
