#pragma once
// When records were being lost. The kernel reports a loss with the next record of that CPU, which
// may come long after its tasks have gone on elsewhere, so the file has to be read ahead.

#include "xperf/session.h"

// Records may be missing after `from` and before `to`.
typedef struct xp_loss {
    uint64_t from, to;
} xp_loss;

// Ordered by `from`, and the caller frees them. A pipe cannot be read ahead, and has none.
xp_loss *xp_session_find_losses(const xp_session *session, size_t *count);
