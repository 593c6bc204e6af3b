#pragma once
// Turns what a frame walk read into addresses for a chain, and writes what those stand for.
//
// A frame arrives with its names and line table, copied at the instant of the sample. So it does
// not matter what has become of them since, and a frame is known by its bytes, not by where they
// lay.

#include "capture/runtime_set.h"
#include "capture/stack_rings.h"
#include "xperf/writer.h"

// A frame's address in a chain, or where the frames before it run.
typedef struct xp_interpreted_item {
    xp_walk_operation kind; // XP_WALK_FRAME, or one of the marks that follow it
    uint64_t address;
} xp_interpreted_item;

// From malloc.
typedef struct xp_interpreted_stack {
    const xp_runtime_description *description;
    uint64_t base;
    bool is_cut;
    size_t count;
    xp_interpreted_item items[]; // innermost first
} xp_interpreted_stack;

// A zeroed one is empty.
typedef struct xp_frame_names {
    xp_map by_fields; // by their hash: a frame, or NULL for one that is left out
    xp_map by_text;   // the frames, by the hash of their records
    uint64_t last_address;
    uint64_t trims;      // how often frames have been forgotten
    size_t kept;         // by the last of those
    uint64_t output;     // counts the files that have been begun
    xp_output unwritten; // pointers to frames
    xp_output joined;
} xp_frame_names;

typedef struct xp_named_frame xp_named_frame;

void xp_frame_names_deinit(xp_frame_names *names);
// It lasts until `trims` changes.
xp_named_frame *xp_frame_called(xp_frame_names *names, const xp_frame_name *answer,
                                const char *language);
// Its address, for the chain of a sample of that time.
uint64_t xp_use_frame(xp_frame_names *names, xp_named_frame *frame, uint64_t time);
// NULL if the pieces hold no frames.
xp_interpreted_stack *xp_name_frames(xp_frame_names *names, xp_runtime_set *runtimes,
                                     const xp_stack_copy *pieces, uint64_t time);
// Writes the frames that this file lacks: those named since the last call or, with `since`, all
// that samples have used from that time on.
void xp_frame_names_put(xp_frame_names *names, xp_writer *writer, const uint64_t *since);
// If there are very many frames, forgets those that no sample has used since that time.
void xp_frame_names_trim(xp_frame_names *names, uint64_t since);
