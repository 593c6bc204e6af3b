#pragma once
// Carries out a frame walk, one instruction at a time. This is compiled both for the kernel and for
// the recorder, so whoever includes it first defines the type `walk_host` and these:
//
//   bool walk_read(walk_host *, void *into, uint32_t size, uint64_t address);
//   char *walk_room(walk_host *, uint32_t size);   Room at the end of the result, or NULL.
//   void walk_keep(walk_host *, uint32_t size);    Adds that much of it to the result.
//
// The memory that is read is untrusted: it can make a walk fail or use up its steps, and no more.

#include <stdbool.h>

#include "xperf/frame_walk.h"

// Enough for some thousands of frames.
enum { MOST_WALK_STEPS = 1 << 15 };

typedef enum walk_end { WALK_RUNNING, WALK_STOPPED, WALK_FAILED } walk_end;

typedef struct walk_state {
    uint64_t registers[XP_WALK_REGISTERS + XP_LONGEST_WALK_READ / 8];
    uint8_t next, end;
} walk_state;

#define WALK_INLINE static inline __attribute__((always_inline))

WALK_INLINE uint64_t walk_at_most(uint64_t value, uint64_t most) {
    __asm__ volatile("" : "+r"(value)); // keeps the test in the form that the verifier follows
    if (value > most)
        value = most;
    __asm__ volatile("" : "+r"(value));
    return value;
}

// For an item whose `size` bytes are in place.
WALK_INLINE void keep_walk_item(walk_host *host, char *room, xp_walk_item item, uint64_t size) {
    __builtin_memset(room + sizeof item + size, 0, 8);
    item.size = size;
    *(xp_walk_item *)room = item;
    walk_keep(host, sizeof item + ((size + 7) & ~7ULL));
}

WALK_INLINE bool put_walk_item(walk_host *host, uint32_t operation, uint64_t a, uint64_t b) {
    bool has_number =
        operation == XP_WALK_NUMBER || operation == XP_WALK_ANCHOR || operation == XP_WALK_OWNER;
    uint64_t size = operation == XP_WALK_BYTES ? a : has_number ? sizeof b : 0;
    size = walk_at_most(size, XP_LONGEST_WALK_FIELD);
    char *room = walk_room(host, sizeof(xp_walk_item) + size + 8);
    if (!room)
        return false;
    *(uint64_t *)(room + sizeof(xp_walk_item)) = b;
    if (operation == XP_WALK_BYTES && !walk_read(host, room + sizeof(xp_walk_item), size, b))
        return false;
    keep_walk_item(host, room, (xp_walk_item){.operation = operation}, size);
    return true;
}

// A read costs far more than its bytes do. So the first takes enough for most strings, though not
// so much that it could run into a page that is not there.
WALK_INLINE bool put_counted(walk_host *host, const xp_walk_instruction *now, uint64_t address,
                             uint64_t *words) {
    enum { USUAL_SIZE = 176, PAGE = 4096 };
    uint64_t header = now->size, first = PAGE - address % PAGE;
    first = walk_at_most(first < header ? header : first, USUAL_SIZE);
    char *room = walk_room(host, sizeof(xp_walk_item) + XP_LONGEST_WALK_FIELD + 8);
    if (!room || !walk_read(host, room + sizeof(xp_walk_item), first, address))
        return false;
    uint64_t *copy = (uint64_t *)(room + sizeof(xp_walk_item));
    words[0] = copy[0];
    words[1] = copy[1];
    words[2] = copy[2];
    uint64_t size = walk_at_most(header + (uint32_t)copy[0], XP_LONGEST_WALK_FIELD);
    if (size > first && !walk_read(host, copy, size, address))
        return false;
    keep_walk_item(host, room, (xp_walk_item){XP_WALK_COUNTED, header, 0}, size);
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

// Runs the instructions that only work on registers, which most do, up to the next of another kind.
WALK_INLINE void run_register_steps(const xp_frame_walk *walk, walk_state *state) {
    enum { MOST_AT_ONCE = 6 };
    for (int i = 0; i < MOST_AT_ONCE; i++) {
        const xp_walk_instruction *now = &walk->instructions[state->next];
        uint32_t operation = now->operation;
        uint64_t a = state->registers[now->a], b = state->registers[now->b] + now->constant;
        if (operation >= XP_WALK_ADD && operation < XP_WALK_READ) {
            state->registers[now->to] = walk_arithmetic(operation, a, b);
            state->next++;
        } else if (operation >= XP_WALK_IF_EQUAL && operation < XP_WALK_NUMBER) {
            state->next = walk_condition_holds(operation, a, b) ? now->to : state->next + 1;
        } else {
            return;
        }
    }
}

WALK_INLINE void step_walk(walk_host *host, const xp_frame_walk *walk, walk_state *state) {
    run_register_steps(walk, state);
    const xp_walk_instruction *now = &walk->instructions[state->next];
    uint32_t operation = now->operation;
    uint64_t a = state->registers[now->a], b = state->registers[now->b] + now->constant;
    uint64_t *result = &state->registers[now->to];
    bool worked = true;
    if (operation <= XP_WALK_FAIL) {
        state->end = operation == XP_WALK_STOP ? WALK_STOPPED : WALK_FAILED;
    } else if (operation == XP_WALK_READ || operation == XP_WALK_TRY_READ) {
        *result = 0;
        worked = walk_read(host, result, walk_at_most(now->size, XP_LONGEST_WALK_READ), b) ||
                 operation == XP_WALK_TRY_READ;
    } else if (operation == XP_WALK_COUNTED) {
        worked = put_counted(host, now, b, result);
    } else if (operation >= XP_WALK_NUMBER) {
        worked = put_walk_item(host, operation, a, b);
    } else {
        return;
    }
    state->next++;
    if (!worked)
        state->end = WALK_FAILED;
}
