#include "samples/space.h"

#include "base/index.h"
#include "base/memory.h"

typedef struct version {
    uint64_t from;
    xp_dso *dso;
    uint64_t bias;
    const struct version *older;
} version;

// Pieces never overlap. They form a treap, so 100,000 mappings in any order stay cheap.
typedef struct xp_piece {
    uint64_t first, last;
    const version *newest;
    struct xp_piece *child[2];
} piece;

xp_space *xp_space_new(uint64_t stamp, xp_space *parent, uint64_t forked_at) {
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

static piece *add_piece(xp_space *space, uint64_t first, uint64_t last, const version *newest) {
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

void xp_space_map(xp_space *space, xp_extent mapping, uint64_t stamp) {
    for (xp_extent part = mapping;; part = (xp_extent){.first = part.last + 1, mapping.last}) {
        piece *node = find_piece(space, part.first, &part);
        if (!node)
            node = add_piece(space, part.first, part.last, NULL);
        const version *older = node->newest;
        if (!older || older->dso != mapping.dso || older->bias != mapping.bias) {
            if (node->first < part.first)
                node = split(space, node, part.first);
            if (node->last > part.last)
                split(space, node, part.last + 1);
            version *newest = xp_arena_alloc(&space->arena, sizeof *newest);
            *newest = (version){mapping.validity.from, mapping.dso, mapping.bias, older};
            node->newest = newest;
            space->stamp = stamp;
        }
        if (part.last == mapping.last)
            return;
    }
}

xp_extent xp_space_find(const xp_space *space, uint64_t address, uint64_t moment) {
    xp_extent extent = {.last = UINT64_MAX, .validity.until = UINT64_MAX};
    xp_validity inherited, *validity = &extent.validity;
    for (; space; moment = space->forked_at, space = space->parent, validity = &inherited) {
        const piece *node = find_piece(space, address, &extent);
        const version *found = node ? node->newest : NULL;
        inherited = (xp_validity){0};
        for (; found && found->from > moment; found = found->older)
            xp_validity_narrow(validity, (xp_validity){0, found->from - 1});
        if (found) {
            validity->from = found->from;
            extent.dso = found->dso;
            extent.bias = found->bias;
            break;
        }
    }
    return extent;
}

static void mark_objects(const piece *node, bool *used) {
    for (; node; node = node->child[1]) {
        for (const version *mapped = node->newest; mapped; mapped = mapped->older)
            if (mapped->dso)
                used[mapped->dso->id] = true;
        mark_objects(node->child[0], used);
    }
}

void xp_space_mark_objects(const xp_space *space, bool *used) {
    mark_objects(space->root, used);
}
