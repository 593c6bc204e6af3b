#pragma once
// A payload that xperf has fetched holds a 32-bit field named `__unread`. Bit N says that the Nth
// field after that one could not be read, and the top bits are these.

#include <stdint.h>

enum {
    XP_UNREAD_FIELDS = (1 << 24) - 1,
    XP_UNREAD_CUT = 1 << 29,  // a string was too long, and only its start is there
    XP_UNREAD_JUMP = 1 << 30, // a return probe fired at a jump, before the true return
};

// What one event's samples lack.
typedef struct xp_unread_counts {
    uint32_t at; // where its payloads have that field; 0 if they do not
    uint64_t unread, cut, jumps;
} xp_unread_counts;
