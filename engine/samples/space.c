#include "samples/space.h"

#include "base/memory.h"

enum {
    MOST_ANCESTORS = 256,
    MOST_UNIFORM = 8,
    FEW_VERSIONS = 4096,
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
        xp_arena_deinit(&space->versions);
        xp_pieces_deinit(&space->pieces);
        free(space->uniform.items);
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

static version *add_version(xp_space *space, version *older, uint64_t from, xp_dso *dso,
                            uint64_t bias) {
    version *added = xp_arena_alloc(&space->versions, sizeof *added);
    *added = (version){xp_era_after(older, from), dso, bias};
    space->version_count++;
    return added;
}

static bool lay_over(xp_space *space, version *older, xp_extent part, const xp_extent *mapping) {
    if (older && older->dso == mapping->dso && older->bias == mapping->bias)
        return false;
    version *newest =
        add_version(space, older, mapping->validity.from, mapping->dso, mapping->bias);
    xp_pieces_set(&space->pieces, (xp_piece){part.first, part.last, newest});
    return true;
}

static bool is_alike(const xp_extent *a, const xp_extent *b) {
    return a->dso == b->dso && a->bias == b->bias;
}

// The kernel announces a heap whole each time it grows, and a JIT's reserve each time a part is
// given back. Only the change is news, so this finds the stretch that can be passed over.
static const xp_extent *uniform_at(const xp_space *space, const xp_extent *mapping,
                                   uint64_t address) {
    for (size_t i = 0; i < space->uniform.count; i++) {
        const xp_extent *known = &space->uniform.items[i];
        if (is_alike(known, mapping) && known->first <= address && address <= known->last)
            return known;
    }
    return NULL;
}

// The longest ones stay.
static void add_uniform(xp_space *space, xp_extent stretch) {
    if (space->uniform.count < MOST_UNIFORM) {
        *XP_APPEND(space->uniform) = stretch;
        return;
    }
    xp_extent *shortest = space->uniform.items;
    for (xp_extent *known = shortest; known < space->uniform.items + MOST_UNIFORM; known++)
        if (known->last - known->first < shortest->last - shortest->first)
            shortest = known;
    if (stretch.last - stretch.first > shortest->last - shortest->first)
        *shortest = stretch;
}

static void update_uniform(xp_space *space, xp_extent mapping, bool was_repeated) {
    xp_extent before[MOST_UNIFORM], joined = mapping;
    size_t count = space->uniform.count;
    for (size_t i = 0; i < count; i++)
        before[i] = space->uniform.items[i];
    space->uniform.count = 0;
    for (const xp_extent *known = before; known < before + count; known++) {
        if (known->last < mapping.first || known->first > mapping.last) {
            add_uniform(space, *known);
        } else if (is_alike(known, &mapping)) {
            joined.first = known->first < joined.first ? known->first : joined.first;
            joined.last = known->last > joined.last ? known->last : joined.last;
        } else {
            xp_extent below = *known, above = *known;
            below.last = mapping.first - 1;
            above.first = mapping.last + 1;
            if (known->first < mapping.first)
                add_uniform(space, below);
            if (known->last > mapping.last)
                add_uniform(space, above);
        }
    }
    if (was_repeated)
        add_uniform(space, joined);
}

uint64_t xp_space_map(xp_space *space, xp_extent mapping, uint64_t stamp) {
    uint64_t work = 0;
    bool was_repeated = false;
    xp_extent part = {.first = mapping.first, mapping.last};
    for (;; part = (xp_extent){.first = part.last + 1, mapping.last}) {
        const xp_extent *known = uniform_at(space, &mapping, part.first);
        if (known && known->last < part.last)
            part.last = known->last;
        version *older = known ? NULL : find_piece(space, part.first, &part);
        if (!known && lay_over(space, older, part, &mapping)) {
            space->stamp = stamp;
            work += WORK_PER_VERSION;
        } else {
            work++;
            was_repeated = true;
        }
        if (part.last == mapping.last)
            break;
    }
    update_uniform(space, mapping, was_repeated);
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

bool xp_space_has_grown(const xp_space *space) {
    return space->version_count > 2 * space->versions_kept + FEW_VERSIONS;
}

typedef struct forgetting {
    uint64_t limit;
    const uint64_t *moments;
    size_t moment_count;
    struct {
        const version **items;
        size_t count, capacity;
    } kept; // of one piece, newest first
} forgetting;

static void choose_versions(forgetting *work, version *newest) {
    work->kept.count = 0;
    version *at = newest;
    for (; at && at->era.from > work->limit; at = at->era.older)
        *XP_APPEND(work->kept) = at;
    for (size_t next = work->moment_count; at;) {
        *XP_APPEND(work->kept) = at;
        while (next && work->moments[next - 1] >= at->era.from)
            next--;
        at = next ? xp_era_at(at, work->moments[next - 1], &(xp_validity){0}) : NULL;
    }
}

void xp_space_forget(xp_space *space, uint64_t limit, const uint64_t *moments, size_t count) {
    xp_pieces old = space->pieces;
    xp_arena old_versions = space->versions;
    space->pieces = (xp_pieces){0};
    space->versions = (xp_arena){0};
    space->version_count = 0;
    forgetting work = {limit, moments, .moment_count = count};
    for (const xp_shelf *shelf = old.items; shelf < old.items + old.count; shelf++) {
        for (size_t i = 0; i < shelf->count; i++) {
            xp_piece piece = shelf->items[i];
            choose_versions(&work, piece.value);
            piece.value = NULL;
            while (work.kept.count) {
                const version *kept = work.kept.items[--work.kept.count];
                piece.value =
                    add_version(space, piece.value, kept->era.from, kept->dso, kept->bias);
            }
            xp_pieces_set(&space->pieces, piece);
        }
    }
    space->versions_kept = space->version_count;
    free(work.kept.items);
    xp_pieces_deinit(&old);
    xp_arena_deinit(&old_versions);
}

void xp_space_mark_objects(const xp_space *space, bool *used) {
    if (space->program_text.dso)
        used[space->program_text.dso->id] = true;
    for (size_t at = 0; at < space->pieces.count; at++) {
        const xp_shelf *shelf = &space->pieces.items[at];
        for (size_t i = 0; i < shelf->count; i++)
            for (const version *mapped = shelf->items[i].value; mapped; mapped = mapped->era.older)
                used[mapped->dso->id] = true;
    }
}
