#pragma once
#include <stdint.h>

// How to read a thread's interpreted frames: a small program, which a runtime module's `walk` is
// compiled to. The same code runs it in the kernel at the instant of a sample, and in the recorder
// for a thread that is stopped. Its numbers are one byte wide, so none can be out of range.

enum { XP_WALK_REGISTERS = 256, XP_WALK_INSTRUCTIONS = 256, XP_LONGEST_WALK_FIELD = 16384 };
enum { XP_LONGEST_WALK_READ = 256, XP_LONGEST_COUNTED_HEADER = 64 };

// The registers that are set before a walk. No instruction writes to the first.
typedef enum xp_walk_input {
    XP_WALK_ZERO,
    XP_WALK_BASE, // how far the runtime's binary lies from its link addresses
    XP_WALK_THREAD_POINTER,
    XP_WALK_STACK_POINTER,
    XP_WALK_FRAME_POINTER, // the register, whatever it is being used for; or 0
    XP_WALK_REMEMBERED,    // as this thread's last walk left it, or 0
    XP_WALK_INPUTS,
} xp_walk_input;

// Below, A is the register `a`, and B is the register `b` plus `constant`.
typedef enum xp_walk_operation {
    XP_WALK_STOP,
    XP_WALK_FAIL, // the frames are not to be trusted beyond those that are complete
    XP_WALK_ADD,  // these five set the register `to`
    XP_WALK_SUBTRACT,
    XP_WALK_MULTIPLY,
    XP_WALK_AND,
    XP_WALK_SHIFT_RIGHT,
    // `size` bytes at B into the registers from `to` on. The walk fails if there is no such memory.
    XP_WALK_READ,
    XP_WALK_TRY_READ, // the same, but gives 0
    XP_WALK_IF_EQUAL, // these four go to the instruction `to` if A is so to B, unsigned
    XP_WALK_IF_UNEQUAL,
    XP_WALK_IF_BELOW,
    XP_WALK_IF_NOT_BELOW,
    // These eight each add an item to the result.
    XP_WALK_NUMBER, // a frame's field: B
    XP_WALK_BYTES,  // a frame's field: A bytes at B
    // A frame's field: at B lie a header of `size` bytes, whose first word is a count, and then
    // that many bytes. The header's first three words also go to the registers from `to` on.
    XP_WALK_COUNTED,
    XP_WALK_FRAME,     // the fields since the last frame are one
    XP_WALK_ANCHOR,    // the frames so far run in the native frame that holds the address B
    XP_WALK_EVALUATOR, // the frames so far run in the next native frame of an evaluator
    XP_WALK_CALLEE,    // that evaluator called the frames so far, which stand for native code
    XP_WALK_OWNER, // the frames so far are the native frame whose frame pointer is B, if there is
                   // one
} xp_walk_operation;

typedef struct xp_walk_instruction {
    uint8_t operation, to, a, b;
    uint32_t size;
    uint64_t constant;
} xp_walk_instruction;

typedef struct xp_frame_walk {
    xp_walk_instruction instructions[XP_WALK_INSTRUCTIONS];
} xp_frame_walk;

// `size` bytes follow, and zeros up to a multiple of 8. Frames come innermost first.
typedef struct xp_walk_item {
    uint16_t operation;
    uint16_t skipped; // a header among those bytes, which is not part of the field
    uint32_t size;
} xp_walk_item;
