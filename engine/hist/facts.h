#pragma once
// Reads the raw facts that hists count by.

#include "samples/session.h"
#include "xperf/collector.h"

// What one hist row is made from.
// What XP_FACT_FIELD gives where a probe could not read the field: a number that no program passes.
#define XP_UNREAD_VALUE 0x8badf00d5eed0001

typedef struct xp_subject {
    xp_sample *sample;
    const xp_branch *branch;
    uint64_t period;
    const uint32_t *given;
    bool wanted;
} xp_subject;

typedef struct xp_subjects {
    xp_session *session;
    xp_resolver *resolver;
    unsigned worker;
    bool are_blocks;
    size_t count;
    xp_subject items[XP_HIST_BATCH];
} xp_subjects;

// One fact of each subject, `stride` words apart.
void xp_read_facts(const xp_subjects *subjects, const xp_fact_column *column, uint64_t *values,
                   size_t stride);
