#pragma once
// Walks a stack from a sample's registers and a copy of the top of its stack.

#include "symbols/unwind_rule.h"

// One for each thread that unwinds.
typedef struct xp_unwinder xp_unwinder;

enum { XP_MOST_UNWOUND_FRAMES = 1 << 13 };

typedef struct xp_stack_piece {
    uint64_t address, size;
    const uint8_t *bytes;
} xp_stack_piece;

typedef struct xp_unwind_input {
    // As the kernel records them: a word for each set bit of the mask.
    const void *registers;
    uint64_t register_mask;
    bool is_32_bit;
    const uint8_t *stack; // from the stack pointer up
    uint64_t stack_size;
    bool stack_filled; // the stack goes on past the copy
    // More of the thread's memory: the rest of its stack, or the other stacks that it came from.
    const xp_stack_piece *pieces;
    size_t piece_count;
    // What the kernel found by frame pointers, from the sampled address on. The walk goes on along
    // it where the copies end, for as long as the code is known to keep frame pointers.
    const uint8_t *frame_chain;
    size_t frame_chain_count;

    // The object mapped at an address, or NULL.
    xp_dso *(*resolve)(void *context, uint64_t address, uint64_t *offset);
    void *context;
    // If set, it gives the rule for code that lies in no file, or NULL if the stack ends there.
    const xp_unwind_rule *(*generated_rule)(void *context, uint64_t address, bool is_caller);
    void *generated_context;
} xp_unwind_input;

typedef enum xp_stack_end {
    XP_STACK_WHOLE,
    XP_STACK_CUT,    // the copy of the stack was too short
    XP_STACK_BROKEN, // a frame could not be unwound
} xp_stack_end;

typedef struct xp_unwound {
    // Leaf first; valid until the next call. A caller's address lies inside its call instruction,
    // one byte before the return address.
    const uint64_t *addresses;
    size_t count;
    xp_stack_end end;
} xp_unwound;

// `arch` is as `uname -m` prints it, or NULL for this machine's. NULL if it is not supported.
xp_unwinder *xp_unwinder_new(const char *arch);
void xp_unwinder_free(xp_unwinder *unwinder);
xp_unwound xp_unwind(xp_unwinder *unwinder, const xp_unwind_input *input, size_t limit);
// Whether an address lies in this frame of the last stack.
bool xp_unwound_frame_holds(const xp_unwinder *unwinder, size_t index, uint64_t address);
// Where that frame ends; 0 if that is not known.
uint64_t xp_unwound_frame_end(const xp_unwinder *unwinder, size_t index);
// NULL for a frame that was not found by a rule.
const xp_unwind_rule *xp_unwound_rule(const xp_unwinder *unwinder, size_t index);
// A register of a frame that has a rule, or a word that one points to, while the input lasts.
bool xp_unwound_value(xp_unwinder *unwinder, size_t index, xp_value_rule rule, uint64_t *value);

// Where the frames of the last stack lay.
typedef struct xp_stack_shape {
    uint64_t top;                        // 0 if they were not all on one stack
    uint64_t largest_start, largest_end; // the largest frame
    uint64_t largest_last_word;          // on x86, its return address
} xp_stack_shape;

// For a stack of `count` frames that was just unwound whole, while its input lasts.
xp_stack_shape xp_unwound_shape(xp_unwinder *unwinder, size_t count);
// 0 if the sample has none.
uint64_t xp_unwind_stack_pointer(xp_unwinder *unwinder, const xp_unwind_input *input);

bool xp_unwinder_has_link_register(const xp_unwinder *unwinder);
// On arm64 a function that has yet to save its return address is missing its caller from a
// frame-pointer chain. Returns that return address, or 0.
uint64_t xp_unwind_leaf_caller(xp_unwinder *unwinder, const xp_unwind_input *input, uint64_t leaf);
