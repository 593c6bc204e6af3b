#pragma once
// What the engine and the BPF routines have to agree on: the ids of texts, division, and how the
// kernel's maps are laid out.

#include <linux/types.h>

enum {
    XP_SUM_TEXT_BYTES = 1024, // with its NUL; longer texts are cut
    XP_SUM_STACK_FRAMES = 127,
    XP_SUM_TEXT_WORDS = 2 * (XP_SUM_STACK_FRAMES + 1), // a call chain's two parts, with their marks
    XP_SUM_SPARE_WORDS = 320,
    XP_SUM_THREAD_WORDS = 29,
    XP_SUM_SPAN_SETS = 16,
    XP_SUM_SOURCES = 32,
    // A row in the kernel holds one power of two of its distribution, in xp_stats's buckets.
    XP_SUM_BUCKET_BITS = 7,
    XP_SUM_BUCKETS = 1 << XP_SUM_BUCKET_BITS,
    XP_SUM_NEGATIVE_OCTAVE = 128,
    XP_SUM_LONGEST_ROW = 256, // words
};

// A text's id is this hash of its words, padded with at least one NUL, and passed to xp_text_id.
static inline __u64 xp_text_mix(__u64 hash, __u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 29;
}

static inline __u64 xp_text_id(__u64 hash) {
    return hash | 1ULL << 63;
}

static inline __u64 xp_unnamed_file(__u64 descriptor) {
    return (__u64)(__u32)descriptor + 1;
}

static inline __u64 xp_magnitude(__s64 number) {
    return number < 0 ? -(__u64)number : (__u64)number;
}

// BPF has no signed division before Linux 6.6.
static inline __s64 xp_quotient(__s64 dividend, __s64 divisor) {
    __u64 quotient = divisor ? xp_magnitude(dividend) / xp_magnitude(divisor) : 0;
    return (__s64)((dividend ^ divisor) < 0 ? -quotient : quotient);
}

static inline __s64 xp_remainder(__s64 dividend, __s64 divisor) {
    __u64 remainder = divisor ? xp_magnitude(dividend) % xp_magnitude(divisor) : 0;
    return (__s64)(dividend < 0 ? -remainder : remainder);
}

// A text or a call chain, on its way from the kernel.
typedef struct xp_kernel_text {
    __u64 time;
    __u32 pid, tid;
    __u64 chain_count; // 0 for a text
    __u64 words[XP_SUM_TEXT_WORDS];
} xp_kernel_text;

typedef struct xp_comm_cache {
    __u64 words[2], id;
} xp_comm_cache;

typedef struct xp_thread_state {
    xp_comm_cache comm;
    // For each set of spans by thread: when its span started, or 0, and then the kept values.
    __u64 spans[XP_SUM_THREAD_WORDS];
} xp_thread_state;

// Shared by the programs and xperf, which maps it.
typedef struct xp_sum_control {
    __u64 running;
    __u64 side; // 0 or 1, and part of each row's key; the other side's rows can be drained
    __u64 new_rows, new_texts;
    __u64 no_room_for_rows, no_room_for_spans, no_room_for_texts;
} xp_sum_control;
