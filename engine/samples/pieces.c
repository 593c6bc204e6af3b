#include "samples/pieces.h"

#include <string.h>

#include "base/cursor.h"
#include "base/memory.h"

enum { SHELF_SIZE = 128 };

// How many of the items start at or below the address. Each begins with where it starts.
static inline size_t count_up_to(const void *items, size_t count, size_t size, uint64_t address) {
    size_t low = 0;
    for (; count > 1; count -= count / 2) // with no branch to mispredict
        low += xp_load64((const char *)items + (low + count / 2) * size) <= address ? count / 2 : 0;
    return low + (count && xp_load64((const char *)items + low * size) <= address);
}

static xp_shelf *shelf_for(const xp_pieces *pieces, uint64_t address) {
    return pieces->items + count_up_to(pieces->items, pieces->count, sizeof(xp_shelf), address) - 1;
}

xp_piece xp_pieces_find(const xp_pieces *pieces, uint64_t address) {
    xp_piece gap = {0, UINT64_MAX, NULL};
    if (!pieces->count)
        return gap;
    const xp_shelf *shelf = shelf_for(pieces, address);
    size_t after = count_up_to(shelf->items, shelf->count, sizeof gap, address);
    if (after && address <= shelf->items[after - 1].last)
        return shelf->items[after - 1];
    if (after)
        gap.first = shelf->items[after - 1].last + 1;
    if (after < shelf->count)
        gap.last = shelf->items[after].first - 1;
    else if (shelf + 1 < pieces->items + pieces->count)
        gap.last = shelf[1].first - 1;
    return gap;
}

static void halve(xp_pieces *pieces, size_t index) {
    enum { HALF = SHELF_SIZE / 2 };
    xp_piece *upper = xp_resize(NULL, HALF, sizeof *upper);
    memcpy(upper, pieces->items[index].items + HALF, HALF * sizeof *upper);
    pieces->items[index].count = HALF;
    *XP_INSERT(*pieces, index + 1) = (xp_shelf){upper->first, upper, HALF, HALF};
}

// Takes the place of a piece that starts at the same address.
static void put(xp_pieces *pieces, xp_piece piece) {
    if (!pieces->count)
        *XP_APPEND(*pieces) = (xp_shelf){0};
    xp_shelf *shelf = shelf_for(pieces, piece.first);
    size_t after = count_up_to(shelf->items, shelf->count, sizeof piece, piece.first);
    if (after && shelf->items[after - 1].first == piece.first)
        shelf->items[after - 1] = piece;
    else
        *XP_INSERT(*shelf, after) = piece;
    if (shelf->count == SHELF_SIZE)
        halve(pieces, shelf - pieces->items);
}

void xp_pieces_set(xp_pieces *pieces, xp_piece piece) {
    xp_piece old = xp_pieces_find(pieces, piece.first);
    if (old.value && old.first < piece.first)
        put(pieces, (xp_piece){old.first, piece.first - 1, old.value});
    if (old.value && old.last > piece.last)
        put(pieces, (xp_piece){piece.last + 1, old.last, old.value});
    put(pieces, piece);
}

void xp_pieces_deinit(xp_pieces *pieces) {
    for (size_t i = 0; i < pieces->count; i++)
        free(pieces->items[i].items);
    free(pieces->items);
    *pieces = (xp_pieces){0};
}
