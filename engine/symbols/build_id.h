#pragma once
#include "xperf/binary.h"

typedef struct xp_build_id_text {
    char digits[41];
} xp_build_id_text;

// Like perf, keeps only the start of a long one.
xp_build_id xp_build_id_from(const void *bytes, size_t size);
xp_build_id_text xp_build_id_format(const xp_build_id *id);
