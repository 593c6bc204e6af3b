#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "xperf/error.h"

// Machine code as text, by Capstone, which is loaded on first use.
typedef struct xp_disassembler xp_disassembler;

typedef enum xp_instruction_set { XP_X86_64, XP_X86_32, XP_ARM64 } xp_instruction_set;

typedef struct xp_instruction {
    uint32_t size;
    const char *text; // NULL if it cannot be decoded; valid until the next call
    // A direct jump or call ends in the address that it leads to, from this place in the text.
    uint32_t target_at; // 0 for other instructions
    uint64_t target;
} xp_instruction;

xp_error *xp_disassembler_open(xp_instruction_set set, bool intel_syntax, xp_disassembler **opened);
void xp_disassembler_close(xp_disassembler *self);
// The instruction at the start of `code`. Its size is at least 1 and at most `size`.
void xp_disassemble(xp_disassembler *self, const uint8_t *code, size_t size, uint64_t address,
                    xp_instruction *instruction);
