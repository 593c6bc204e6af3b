// Whether an address space holds a 32-bit program, through time.
#include "samples/compat.h"

#include "samples/threads.h"
#include "xperf/compat.h"

enum { MOST_ANCESTORS = 256 };

typedef struct xp_width {
    xp_era era;
    bool is_32_bit;
} xp_width;

void xp_space_set_32_bit(xp_space *space, bool is_32_bit, uint64_t moment) {
    if (space->width && space->width->is_32_bit == is_32_bit)
        return;
    xp_width *width = xp_arena_alloc(&space->arena, sizeof *width);
    *width = (xp_width){xp_era_after(space->width, moment), is_32_bit};
    space->width = width;
}

bool xp_sample_is_32_bit(const xp_sample *sample) {
    const xp_space *space = sample->thread->space;
    uint64_t moment = sample->moment;
    for (int ancestors = 0; space && ancestors <= MOST_ANCESTORS; ancestors++) {
        const xp_width *width = xp_era_at(space->width, moment, &(xp_validity){0});
        if (width)
            return width->is_32_bit;
        moment = space->forked_at;
        space = space->parent;
    }
    return false;
}
