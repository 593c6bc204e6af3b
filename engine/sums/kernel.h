#pragma once
// The inside of xp_kernel_sums: kernel.c sets it up, generate.c writes its programs, and drain.c
// reads its maps.
//
// Each sum has a hash map. A key is the sum's keys and one more word, which holds the side and the
// distribution's octave. A row is the count and a word for each field. With a distribution, its
// least and greatest values and its buckets follow, and the buckets give the count. A new row is
// all zeros, so extremes are kept as ranks, of which the highest wins.
//
// Spans by thread lie in the thread's state. Other sets have a hash map each, laid out as in
// open_spans.h.

#include "sums/assembler.h"
#include "sums/sums.h"
#include "sums/values.h"
#include "xperf/kernel_sums.h"

typedef struct xp_kernel_program {
    xp_sum_source source;
    xp_assembler code;
    int attachment; // a link or a perf event; or -1
} xp_kernel_program;

struct xp_kernel_sums {
    xp_sums *sums;
    xp_bpf routines;
    volatile xp_sum_control *control;
    int *row_maps; // for each sum
    uint32_t row_map_count;
    struct {
        int map;       // or -1, for spans by thread
        uint32_t word; // where those lie in the state's `spans`
    } span_sets[XP_SUM_SPAN_SETS];
    xp_kernel_program programs[XP_SUM_SOURCES];
    uint32_t program_count;
    bool only_targets_have_state, has_stacks;
    uint32_t text_bytes, text_limit;

    uint64_t drained_at, rows_at_drain, texts_at_drain;
    bool drained_since_poll, stopped;
    xp_map chains; // by id: an xp_kernel_text that has yet to be resolved
    xp_map stacks; // by id: the session's stack
};

// Which of a sum's fields is its distribution, or -1.
static inline int xp_distribution_of(const xp_sum *sum) {
    for (uint32_t i = 0; i < sum->rows->field_count; i++)
        if (sum->combines[i] == XP_DISTRIBUTION)
            return (int)i;
    return -1;
}

static inline uint32_t xp_kernel_row_words(const xp_sum *sum) {
    return 1 + sum->rows->field_count + (xp_distribution_of(sum) < 0 ? 0 : 2 + XP_SUM_BUCKETS / 2);
}

// What a value is XORed with, to give a rank that is the higher the more extreme the value is.
static inline int64_t xp_rank_mask(xp_combine extreme) {
    return extreme == XP_MAX ? INT64_MIN : INT64_MAX;
}

static inline bool xp_program_has(const xp_sum_program *program, xp_sum_op op) {
    for (uint32_t i = 0; i < program->count; i++)
        if (program->steps[i].op == op)
            return true;
    return false;
}

// Whether it acts on spans by thread.
bool xp_program_needs_state(const xp_sums *sums, const xp_sum_program *program);
// Writes the code of one of `programs`, afresh. Only when `routines` is loaded is that complete.
xp_error *xp_generate(const xp_kernel_sums *kernel, xp_kernel_program *program);
// Hands the engine the spans that are left in the hash maps.
void xp_take_open_spans(xp_kernel_sums *kernel);
