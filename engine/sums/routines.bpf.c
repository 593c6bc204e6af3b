// The routines for sums that name no files.
#include "sums/routines.bpf.h"
