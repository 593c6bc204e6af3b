#pragma once
// What BPF programs and the recorder tell each other about stacks.
#include <linux/types.h>

enum {
    XP_PIECE_FIRST = 1,     // it begins a sample's pieces
    XP_PIECE_LAST = 2,      // and this one ends them
    XP_PIECE_TRUNCATED = 4, // the stack may go on past what was copied
    XP_PIECE_SKIMPED = 8,   // the copy was kept short, to spare a CPU that spends too long on them
    XP_PIECE_UNSURE = 16,   // the stack's top was not known, so the copy may be far too long
    XP_PIECE_HINTED = 32,   // the copy followed an xp_stack_hint
    // It holds the items of a frame walk, and its address is the base of the runtime's binary.
    XP_PIECE_FRAMES = 64,
    XP_PIECE_WALK_FAILED = 128,
};

// Part of the thread's memory, for its next sample. `size` bytes follow.
typedef struct xp_captured_piece {
    __u64 address;
    __u64 sp;          // the thread's stack pointer, by which a sample knows its own pieces
    __u64 sample_time; // if the kernel had timed the sample before the capture; else 0
    __u32 size;
    __u32 flags;
    __u32 process; // as in xp_stack_hint_key
    __u16 index;   // among the sample's pieces
    __u16 walk;    // the number of the frame walk
} xp_captured_piece;

enum { XP_HINT_PAGE_BITS = 12 };

typedef struct xp_stack_hint_key {
    __u64 page;    // of the stack pointer
    __u64 process; // its id in the kernel's first pid namespace
} xp_stack_hint_key;

// What the recorder found when it last unwound a stack that began at some page. A hint only saves
// copying: one that has gone stale makes a stack cut, and is then withdrawn.
typedef struct xp_stack_hint {
    __u64 top;
    // The inside of a very large frame, which is there while `guard` is at `guard_at`.
    __u64 hole_start, hole_end;
    __u64 guard_at, guard;
} xp_stack_hint;

enum { XP_MOST_FRAME_WALKS = 64, XP_MOST_RUNTIME_PROCESSES = 1 << 14 };

// Tells address spaces apart, as /proc/PID/stat and the kernel's mm_struct both can. A fork keeps
// it.
typedef struct xp_runtime_key {
    __u64 code_start, code_end, stack_start;
} xp_runtime_key;

typedef struct xp_runtime_process {
    __u64 base, walk;
} xp_runtime_process;
