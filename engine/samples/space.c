#include "samples/space.h"

#include "base/memory.h"

enum {
    MOST_ANCESTORS = 256,
    WORK_PER_VERSION = 16, // it costs memory, where passing over a piece costs only time
};

typedef struct version {
    xp_era era;
    xp_dso *dso;
    uint64_t bias;
} version;

xp_space *xp_space_new(uint64_t stamp, xp_space *parent, uint64_t forked_at) {
    xp_extent program_text = parent ? parent->program_text : (xp_extent){0};
    if (parent && !parent->pieces.count) {
        forked_at = parent->forked_at;
        parent = parent->parent;
    }
    xp_space *space = xp_alloc(1, sizeof *space);
    *space = (xp_space){.stamp = stamp, .holders = 1, .forked_at = forked_at};
    space->program_text = program_text;
    space->parent = parent ? xp_space_hold(parent) : NULL;
    return space;
}

void xp_space_release(xp_space *space) {
    while (space && --space->holders == 0) {
        xp_space *parent = space->parent;
        xp_arena_deinit(&space->arena);
        xp_pieces_deinit(&space->pieces);
        free(space);
        space = parent;
    }
}

// The newest version at `address`, if any. Narrows `extent` to its piece, or to the gap.
static version *find_piece(const xp_space *space, uint64_t address, xp_extent *extent) {
    xp_piece piece = xp_pieces_find(&space->pieces, address);
    extent->first = piece.first > extent->first ? piece.first : extent->first;
    extent->last = piece.last < extent->last ? piece.last : extent->last;
    return piece.value;
}

static bool lay_over(xp_space *space, version *older, xp_extent part, const xp_extent *mapping) {
    if (older && older->dso == mapping->dso && older->bias == mapping->bias)
        return false;
    if (older && part.first <= space->grown.last && part.last >= space->grown.first)
        space->grown.dso = NULL;
    version *newest = xp_arena_alloc(&space->arena, sizeof *newest);
    *newest = (version){xp_era_after(older, mapping->validity.from), mapping->dso, mapping->bias};
    xp_pieces_set(&space->pieces, (xp_piece){part.first, part.last, newest});
    return true;
}

// The kernel announces a heap whole each time it grows, and only the growth is news.
static uint64_t first_new_address(const xp_extent *grown, const xp_extent *mapping) {
    bool grows = grown->dso == mapping->dso && grown->bias == mapping->bias &&
                 grown->first <= mapping->first && mapping->first <= grown->last;
    if (!grows)
        return mapping->first;
    return grown->last < mapping->last ? grown->last : mapping->last;
}

uint64_t xp_space_map(xp_space *space, xp_extent mapping, uint64_t stamp) {
    uint64_t work = 0;
    bool has_grown = false;
    xp_extent part = {.first = first_new_address(&space->grown, &mapping), mapping.last};
    for (;; part = (xp_extent){.first = part.last + 1, mapping.last}) {
        version *older = find_piece(space, part.first, &part);
        if (lay_over(space, older, part, &mapping)) {
            space->stamp = stamp;
            work += WORK_PER_VERSION;
        } else {
            work++;
            has_grown = true;
        }
        if (part.last == mapping.last)
            break;
    }
    if (has_grown)
        space->grown = mapping;
    return work;
}

xp_extent xp_space_find(const xp_space *space, uint64_t address, uint64_t moment) {
    xp_extent extent = {.last = UINT64_MAX, .validity.until = UINT64_MAX};
    xp_validity inherited = {0}, *validity = &extent.validity;
    for (int ancestors = 0; space && ancestors <= MOST_ANCESTORS; ancestors++) {
        const version *found = xp_era_at(find_piece(space, address, &extent), moment, validity);
        if (found) {
            extent.dso = found->dso;
            extent.bias = found->bias;
            break;
        }
        moment = space->forked_at;
        space = space->parent;
        validity = &inherited;
    }
    return extent;
}

void xp_space_mark_objects(const xp_space *space, bool *used) {
    for (size_t at = 0; at < space->pieces.count; at++) {
        const xp_shelf *shelf = &space->pieces.items[at];
        for (size_t i = 0; i < shelf->count; i++)
            for (const version *mapped = shelf->items[i].value; mapped; mapped = mapped->era.older)
                used[mapped->dso->id] = true;
    }
}
