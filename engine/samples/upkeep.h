#pragma once
// A session that reads a recording while it is made may show names much later, when the binaries
// have changed or gone. So it reads their names as samples reach them, and then lets them go.

#include "xperf/session.h"

// For when all that has been taken in so far has been dealt with, and no worker is running.
void xp_session_keep_up(xp_session *session);
