// The programs of fetch.bpf.h, for where they cannot wait for a page.
#define MAY_SLEEP 0
#include "probes/fetch.bpf.h"
