#include "samples/space.h"

#include "base/index.h"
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

// Pieces never overlap. They form a treap, so 100,000 mappings in any order stay cheap.
typedef struct xp_piece {
    uint64_t first, last;
    version *newest;
    struct xp_piece *child[2];
} piece;

xp_space *xp_space_new(uint64_t stamp, xp_space *parent, uint64_t forked_at) {
    if (parent && !parent->root) {
        forked_at = parent->forked_at;
        parent = parent->parent;
    }
    xp_space *space = xp_alloc(1, sizeof *space);
    *space = (xp_space){.stamp = stamp, .holders = 1, .forked_at = forked_at};
    space->parent = parent ? xp_space_hold(parent) : NULL;
    return space;
}

void xp_space_release(xp_space *space) {
    while (space && --space->holders == 0) {
        xp_space *parent = space->parent;
        xp_arena_deinit(&space->arena);
        free(space);
        space = parent;
    }
}

// By where a piece lies in memory, which no recording can choose.
static uint64_t priority(const piece *node) {
    return xp_hash_mix(xp_hash_mix(0, (uintptr_t)node), 0);
}

static piece *insert(piece *root, piece *node) {
    if (!root)
        return node;
    bool side = node->first > root->first;
    piece *child = root->child[side] = insert(root->child[side], node);
    if (priority(child) <= priority(root))
        return root;
    root->child[side] = child->child[!side];
    child->child[!side] = root;
    return child;
}

static piece *add_piece(xp_space *space, uint64_t first, uint64_t last, version *newest) {
    piece *node = xp_arena_alloc(&space->arena, sizeof *node);
    *node = (piece){first, last, newest, {0}};
    space->root = insert(space->root, node);
    return node;
}

// The piece that holds `address`, if any. Narrows `extent` to that piece, or to the gap.
static piece *find_piece(const xp_space *space, uint64_t address, xp_extent *extent) {
    piece *node = space->root;
    uint64_t first = 0, last = UINT64_MAX;
    while (node && (address < node->first || address > node->last)) {
        if (address < node->first)
            last = node->first - 1;
        else
            first = node->last + 1;
        node = node->child[address > node->first];
    }
    first = node ? node->first : first;
    last = node ? node->last : last;
    extent->first = first > extent->first ? first : extent->first;
    extent->last = last < extent->last ? last : extent->last;
    return node;
}

// Returns the part from `address` on.
static piece *split(xp_space *space, piece *node, uint64_t address) {
    uint64_t last = node->last;
    node->last = address - 1;
    return add_piece(space, address, last, node->newest);
}

static bool lay_over(xp_space *space, piece *node, xp_extent part, const xp_extent *mapping) {
    version *older = node->newest;
    if (older && older->dso == mapping->dso && older->bias == mapping->bias)
        return false;
    if (older && part.first <= space->grown.last && part.last >= space->grown.first)
        space->grown.dso = NULL;
    if (node->first < part.first)
        node = split(space, node, part.first);
    if (node->last > part.last)
        split(space, node, part.last + 1);
    node->newest = xp_arena_alloc(&space->arena, sizeof(version));
    *node->newest =
        (version){xp_era_after(older, mapping->validity.from), mapping->dso, mapping->bias};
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
        piece *node = find_piece(space, part.first, &part);
        if (!node)
            node = add_piece(space, part.first, part.last, NULL);
        if (lay_over(space, node, part, &mapping)) {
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
        const piece *node = find_piece(space, address, &extent);
        const version *found = node ? xp_era_at(node->newest, moment, validity) : NULL;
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

static void mark_objects(const piece *node, bool *used) {
    for (; node; node = node->child[1]) {
        for (const version *mapped = node->newest; mapped; mapped = mapped->era.older)
            if (mapped->dso)
                used[mapped->dso->id] = true;
        mark_objects(node->child[0], used);
    }
}

void xp_space_mark_objects(const xp_space *space, bool *used) {
    mark_objects(space->root, used);
}
