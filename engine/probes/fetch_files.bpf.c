// The programs of fetch.bpf.h, able to name a descriptor's file. Fitting the many types that this
// needs to the kernel takes 25 ms, which other probes are spared.
#define MAY_SLEEP 0
#define NAMES_FILES
#include "capture/file_name.bpf.h"
#include "probes/fetch.bpf.h"
