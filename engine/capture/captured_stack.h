#pragma once
// What a BPF program sends to the recorder for one sample: pieces of the thread's memory, in order.
#include <linux/types.h>

enum {
    XP_PIECE_FIRST = 1,     // it begins a sample's pieces
    XP_PIECE_LAST = 2,      // and this one ends them
    XP_PIECE_TRUNCATED = 4, // the stack may go on past what was copied
};

// `size` bytes follow.
typedef struct xp_captured_piece {
    __u64 address;
    __u64 sp; // the thread's stack pointer, by which a sample knows its own pieces
    __u32 size;
    __u32 flags;
} xp_captured_piece;
