#pragma once
// Call frame information, reduced to what finding the caller takes. Registers go by their DWARF
// numbers.

#include "xperf/symbols.h"

enum { XP_REGISTER_COUNT = 32, XP_CFA = 255 };
enum { XP_ARM64_FP = 29, XP_ARM64_LR = 30, XP_ARM64_SP = 31 };

typedef enum xp_value_kind {
    XP_UNCHANGED,
    XP_SAVED_AT, // in memory at base + offset
    XP_EQUAL_TO, // base + offset itself
    XP_LOST,
} xp_value_kind;

typedef struct xp_value_rule {
    int32_t offset;
    uint16_t kind, base; // the base is a register or XP_CFA
} xp_value_rule;

// Rules are interned, so they have no padding.
typedef struct xp_unwind_rule {
    xp_value_rule cfa, return_address;
    int32_t cfa_addend;
    uint16_t outermost, signal;
    xp_value_rule registers[XP_REGISTER_COUNT];
} xp_unwind_rule;

// NULL where the object has none. The rule lives as long as the object.
const xp_unwind_rule *xp_dso_unwind_rule(xp_dso *dso, uint64_t offset);
