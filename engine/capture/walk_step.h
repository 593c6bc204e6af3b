#pragma once
// Carries out a frame walk, one instruction at a time. This is compiled both for the kernel and for
// the recorder, so whoever includes it first defines the type `walk_host` and these:
//
//   bool walk_read(walk_host *, void *into, uint32_t size, uint64_t address);
//   char *walk_room(walk_host *, uint32_t size);   Adds that much to the result; NULL if it cannot.
//
// The memory that is read is untrusted: it can make a walk fail or use up its steps, and no more.

#include <stdbool.h>

#include "xperf/frame_walk.h"

// Enough for over a thousand frames.
enum { MOST_WALK_STEPS = 1 << 16 };

typedef enum walk_end { WALK_RUNNING, WALK_STOPPED, WALK_FAILED } walk_end;

typedef struct walk_state {
    uint64_t registers[XP_WALK_REGISTERS];
    uint8_t next, end;
} walk_state;

#define WALK_INLINE static inline __attribute__((always_inline))

WALK_INLINE bool put_walk_item(walk_host *host, uint32_t operation, uint64_t a, uint64_t b) {
    uint64_t size = operation == XP_WALK_BYTES                                   ? a
                    : operation == XP_WALK_NUMBER || operation == XP_WALK_ANCHOR ? sizeof b
                                                                                 : 0;
    __asm__ volatile("" : "+r"(size)); // keeps the next test in the form that the verifier follows
    if (size > XP_LONGEST_WALK_FIELD)
        size = XP_LONGEST_WALK_FIELD;
    uint64_t padded = (size + 7) & ~7ULL;
    char *room = walk_room(host, sizeof(xp_walk_item) + padded);
    if (!room)
        return false;
    // The last word is the header's if nothing follows, so it is cleared first.
    *(uint64_t *)(room + padded) = 0;
    *(xp_walk_item *)room = (xp_walk_item){operation, (uint32_t)size};
    if (operation == XP_WALK_BYTES)
        return walk_read(host, room + sizeof(xp_walk_item), size, b);
    if (size)
        *(uint64_t *)(room + sizeof(xp_walk_item)) = b;
    return true;
}

WALK_INLINE bool walk_condition_holds(uint32_t operation, uint64_t a, uint64_t b) {
    if (operation <= XP_WALK_IF_UNEQUAL)
        return (a == b) == (operation == XP_WALK_IF_EQUAL);
    return (a < b) == (operation == XP_WALK_IF_BELOW);
}

WALK_INLINE uint64_t walk_arithmetic(uint32_t operation, uint64_t a, uint64_t b) {
    switch (operation) {
    case XP_WALK_ADD:
        return a + b;
    case XP_WALK_SUBTRACT:
        return a - b;
    case XP_WALK_MULTIPLY:
        return a * b;
    case XP_WALK_AND:
        return a & b;
    default:
        return a >> (b & 63);
    }
}

WALK_INLINE void step_walk(walk_host *host, const xp_frame_walk *walk, walk_state *state) {
    const xp_walk_instruction *now = &walk->instructions[state->next++];
    uint32_t operation = now->operation;
    uint64_t a = state->registers[now->a], b = state->registers[now->b] + now->constant;
    bool worked = true;
    if (operation <= XP_WALK_FAIL) {
        state->end = operation == XP_WALK_STOP ? WALK_STOPPED : WALK_FAILED;
    } else if (operation < XP_WALK_READ) {
        state->registers[now->to] = walk_arithmetic(operation, a, b);
    } else if (operation < XP_WALK_IF_EQUAL) {
        uint64_t *value = &state->registers[now->to];
        *value = 0;
        worked =
            walk_read(host, value, ((now->size - 1) & 7) + 1, b) || operation == XP_WALK_TRY_READ;
    } else if (operation < XP_WALK_NUMBER) {
        state->next = walk_condition_holds(operation, a, b) ? now->to : state->next;
    } else {
        worked = put_walk_item(host, operation, a, b);
    }
    if (!worked)
        state->end = WALK_FAILED;
}
