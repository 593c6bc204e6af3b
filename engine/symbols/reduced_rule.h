#pragma once
// Call frame information, reduced to what finding the caller takes. Registers go by their DWARF
// numbers.

#include "xperf/symbols.h"

enum { XP_REGISTER_COUNT = 32, XP_CFA = 255 };
enum { XP_ARM64_FP = 29, XP_ARM64_LR = 30, XP_ARM64_SP = 31 };
#ifdef __aarch64__
enum { XP_NATIVE_FP = XP_ARM64_FP, XP_NATIVE_SP = XP_ARM64_SP };
#else
enum { XP_NATIVE_FP = 6, XP_NATIVE_SP = 7 };
#endif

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
    union {
        uint32_t flags; // the first eight are stored in recordings, in this order
        struct {
            uint32_t outermost : 1;
            uint32_t signal : 1; // the caller was interrupted, so its address is exact
            // Whoever made the stack put a function's start there as a return address, as
            // makecontext does. The rule is also `outermost`.
            uint32_t planted : 1;
            uint32_t changes_stack : 1;    // the caller's frame may lie on another stack
            uint32_t has_frame_record : 1; // whatever the CFA is based on
            uint32_t skips_caller : 1;     // it uses its caller's frame record as its own
            uint32_t calls_switch : 1;     // it has called a function that `skips_caller`
            uint32_t inferred : 1;         // from the instructions, for lack of tables
            uint32_t follows_clone : 1;    // with a result of 0, this is a new thread's first code
            uint32_t is_go : 1; // so its caller has a frame record, even if it has none itself
            uint32_t is_generated : 1; // it comes from xp_unwind_input's `generated_rule`
        };
    };
    xp_value_rule registers[XP_REGISTER_COUNT];
} xp_unwind_rule;
