#pragma once
// The counts, sums and distributions that a script declares, of events or of the spans between two.
//
// Lua compiles the declarations into one short program for each event. The engine can interpret
// these on samples, and kernel_sums.h can turn them into BPF; both add to the same hists. A program
// works on numbered slots of 64 bits. Every value fits one, since a text is known by an id that
// depends only on its bytes.

#include "xperf/hist.h"
#include "xperf/session.h"
#include "xperf/tracepoints.h"

enum { XP_SUM_SLOTS = 128 };

typedef enum xp_sum_op {
    // These set `slot`.
    XP_SUM_CONSTANT, // to `number`
    XP_SUM_COPY,     // to the slot `index`
    XP_SUM_NUMBER,   // to `field`
    XP_SUM_TEXT,     // to `field`
    XP_SUM_SYSCALL,  // to `field`, with the bit XP_COMPAT_SYSCALL in a 32-bit process
    XP_SUM_COMM,
    XP_SUM_PID,
    XP_SUM_TID,
    XP_SUM_CPU,
    XP_SUM_PERIOD,
    XP_SUM_PLACE,
    XP_SUM_STACK,

    // These replace the value in `slot`.
    XP_SUM_FILE,    // a descriptor becomes the text of its name, where that is known
    XP_SUM_FOLLOWS, // a thread's id becomes 1 if the thread is measured, else 0
    XP_SUM_ONE_OF,  // becomes 1 if it is among the `index` ascending numbers of `set`, else 0

    // These combine `slot` with the slot `index`, or with `number` if that is 0, as signed numbers.
    // Dividing by 0 gives 0.
    XP_SUM_LEAST,
    XP_SUM_GREATEST,
    XP_SUM_PLUS,
    XP_SUM_MINUS,
    XP_SUM_TIMES,
    XP_SUM_DIVIDE,
    XP_SUM_REMAINDER,
    XP_SUM_AND,
    XP_SUM_OR,
    XP_SUM_SHIFT_LEFT,
    XP_SUM_SHIFT_RIGHT,
    XP_SUM_EQUAL,
    XP_SUM_UNEQUAL,
    XP_SUM_LESS,
    XP_SUM_AT_MOST,
    XP_SUM_GREATER,
    XP_SUM_AT_LEAST,

    // These go forward to the step `target`, which may be the one after the last.
    XP_SUM_JUMP,
    XP_SUM_JUMP_IF_ZERO,
    XP_SUM_JUMP_UNLESS_ZERO,

    // These act on a span of the set `index`. From `slot` on lie its keys, a slot for its time,
    // and the values that it keeps from its start. The first three differ if it is open already.
    XP_SUM_RESTART, // replaces it
    XP_SUM_START,   // leaves it as it is
    XP_SUM_RETIME,  // starts its time again, and leaves its values
    XP_SUM_END,     // gives its duration and values, or goes to `target` if it is not open
    XP_SUM_DROP,

    // Adds to a row of the sum `index`. From `slot` on lie the keys, a free slot, and the amounts.
    XP_SUM_ADD,
} xp_sum_op;

enum { XP_COMPAT_SYSCALL = 32 };

typedef struct xp_sum_step {
    xp_sum_op op;
    uint32_t slot, index, target;
    int64_t number;
    const int64_t *set;
    xp_trace_field field; // for XP_SUM_FILE, the recorded name; its size is 0 if there is none
} xp_sum_step;

typedef struct xp_sum_program {
    const xp_sum_step *steps;
    uint32_t count;
} xp_sum_program;

typedef struct xp_span_counts {
    uint64_t lost, cut, evicted;
} xp_span_counts;

// A set of spans.
typedef struct xp_span_set {
    uint32_t key_count, kept_count, limit;
    bool by_thread; // its one key is the thread that starts and ends a span
    // Adds a span that has had no end, whose slots start at 0. It may be empty.
    xp_sum_program add_unfinished;
    xp_span_counts counts;
} xp_span_set;

typedef struct xp_sum {
    xp_hist *rows; // the caller may swap it for an empty one, once it has flushed it
    const xp_combine *combines;
    uint32_t limit; // of the rows that the kernel holds at one time
} xp_sum;

typedef struct xp_sums xp_sums;

// The arrays, and all that they point to, have to outlive the result.
xp_sums *xp_sums_new(xp_span_set *span_sets, uint32_t span_set_count, xp_sum *sums,
                     uint32_t sum_count);
void xp_sums_free(xp_sums *sums);

// Runs a program on a row of the session's current batch. If a filter hides the row, this only
// cuts the spans that it would have ended.
void xp_sums_take(xp_sums *sums, const xp_sum_program *program, xp_session *session,
                  xp_sample *sample, bool hidden);

// An event that is in no session. Its `location` and `stack` are passed on as they are.
typedef struct xp_made_up_event {
    xp_sample sample;
    const char *comm;
    bool is_32_bit;
} xp_made_up_event;

void xp_sums_take_made_up(xp_sums *sums, const xp_sum_program *program, xp_made_up_event *made_up);

// Until the first call of either, every thread is measured.
void xp_sums_follow(xp_sums *sums, uint32_t id, bool followed);
void xp_sums_follow_none(xp_sums *sums);

// Records were lost, so any open span's end may be among them.
void xp_sums_lose_spans(xp_sums *sums);
void xp_sums_move_thread(xp_sums *sums, int32_t old_tid, int32_t new_tid);
void xp_sums_end_thread(xp_sums *sums, int32_t tid, uint64_t time, bool hidden);
// Ends the spans that are still open.
void xp_sums_finish(xp_sums *sums, uint64_t time);

// Ids of texts are negative. XP_SUM_FILE gives an unnamed descriptor as its 32 bits plus one, and 0
// is no value at all.
int64_t xp_sums_text_id(xp_sums *sums, const char *text);
// NULL if it is not known.
const char *xp_sums_text(const xp_sums *sums, int64_t id);
