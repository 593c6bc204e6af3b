#pragma once
// The rings that carry stack memory. They fill within milliseconds, so threads of their own empty
// them, and keep only the bytes that are in use.

#include "capture/sample_layouts.h"
#include "xperf/ring.h"

typedef enum xp_stack_copy_kind {
    XP_COPY_TWIN,    // a twin's sample
    XP_COPY_PIECE,   // an xp_captured_piece, from a BPF program
    XP_COPY_STOPPED, // a sample of a stopped thread, whose pieces are `next`
    XP_COPY_GAP,     // this CPU's next copies may have been lost
} xp_stack_copy_kind;

// From malloc.
typedef struct xp_stack_copy {
    struct xp_stack_copy *next;
    uint64_t time;
    int32_t cpu, tid;
    uint32_t size;
    uint8_t kind;
    bool filled; // a twin's stack goes on past its copy
    _Alignas(8) uint8_t bytes[];
} xp_stack_copy;

typedef struct xp_stack_rings xp_stack_rings;

xp_stack_rings *xp_stack_rings_new(const xp_sample_layouts *layouts);
void xp_stack_rings_free(xp_stack_rings *rings);
xp_error *xp_stack_rings_add(xp_stack_rings *rings, int fd, size_t pages, int cpu);
// Starts the threads, once the rings and layouts are complete. More calls do nothing.
void xp_stack_rings_start(xp_stack_rings *rings);
// Readable when so much has been copied that it should be taken.
int xp_stack_rings_fd(const xp_stack_rings *rings);
// A list of all that has come since the last call, in each CPU's order.
xp_stack_copy *xp_stack_rings_take(xp_stack_rings *rings);
// Frees a list.
void xp_stack_copies_free(xp_stack_copy *first);
