#pragma once
// Ranges of addresses that never overlap, each with a value. They lie sorted in short arrays, so
// that 100,000 of them are cheap to add in any order, and to search. A zeroed set is empty.

#include <stddef.h>
#include <stdint.h>

typedef struct xp_piece {
    uint64_t first, last;
    void *value;
} xp_piece;

typedef struct xp_shelf {
    uint64_t first; // where its first piece starts; 0 for the first shelf
    xp_piece *items;
    size_t count, capacity;
} xp_shelf;

typedef struct xp_pieces {
    xp_shelf *items;
    size_t count, capacity;
} xp_pieces;

// The piece that holds the address, or else the gap around it, whose value is NULL.
xp_piece xp_pieces_find(const xp_pieces *pieces, uint64_t address);
// The piece has to lie within one piece or one gap. What is left of a piece keeps its value.
void xp_pieces_set(xp_pieces *pieces, xp_piece piece);
void xp_pieces_deinit(xp_pieces *pieces);
