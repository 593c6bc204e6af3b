// The programs of fetch.bpf.h, for where they can wait for a page. The verifier refuses a helper
// that sleeps even in dead code, so a constant that is set on loading would not do.
#define MAY_SLEEP 1
#include "probes/fetch.bpf.h"
