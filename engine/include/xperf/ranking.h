#pragma once
#include <stdbool.h>
#include <stdint.h>

// Puts rows in order one column at a time. Each column only decides among the rows that the
// columns before it left tied, and rows that stay tied keep their order.

typedef enum xp_rank_kind { XP_RANK_BY_NUMBER, XP_RANK_BY_TEXT, XP_RANK_LAST } xp_rank_kind;

typedef struct xp_rank_value {
    xp_rank_kind kind;
    union {
        int32_t excess; // of a 64-bit integer over `number`, which had to round it
        uint32_t size;
    };
    union {
        double number;
        const char *text;
    };
} xp_rank_value;

typedef struct xp_ranked {
    uint64_t digit;
    uint32_t row;
    bool ties_previous;
} xp_ranked;

typedef struct xp_ranking {
    uint32_t count;
    xp_ranked *order;
    xp_rank_value *values; // by row; the caller sets those of the tied rows before each refinement
    bool *is_tied;         // by row
} xp_ranking;

xp_ranking *xp_ranking_new(uint32_t count);
void xp_ranking_free(xp_ranking *ranking);
// Numbers come before text, unless descending. Returns whether any rows are still tied.
bool xp_ranking_refine(xp_ranking *ranking, bool descending);
