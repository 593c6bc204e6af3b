#pragma once
// How a recording holds the frames of a language's runtime.
//
// In a chain, such a frame is an address that no process can have. A record before its first use
// says what it stands for. That record is a PERF_RECORD_KSYMBOL which removes a symbol that was
// never there, so perf passes over it.

#include <stdbool.h>
#include <stdint.h>

#define XP_FIRST_RUNTIME_FRAME 0x7870000000000000ULL

enum { XP_KSYMBOL_TYPE_FRAME = 0x7870 };

// A string of three lines follows: the function, its file and the language. It must be one string,
// because perf 7.3 looks for the sample id right after the first zero byte.
typedef struct xp_frame_record {
    uint64_t address;
    uint32_t line;
    uint16_t type, flags;
} xp_frame_record;

static inline bool xp_is_runtime_frame(uint64_t address) {
    return address >> 48 == XP_FIRST_RUNTIME_FRAME >> 48;
}
