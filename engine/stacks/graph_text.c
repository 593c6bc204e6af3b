// A call graph as text: a tree of branches, or a list of whole stacks.

#include <math.h>

#include "base/memory.h"
#include "base/output.h"
#include "stacks/calltree.h"

enum { MARGIN = 10, FLAT_MARGIN = 13, LEAST_NAME_WIDTH = 30 };

// Branches of one node that a walk has yet to take.
typedef struct level {
    const xp_graph_node *next, *end;
    size_t prefix_size;
    double period, shown; // the parent's, and the last that had a figure above it
    bool forks;
} level;

typedef struct walk {
    const xp_graph_node *nodes;
    uint32_t limit;
    struct {
        level *items;
        size_t count, capacity;
    } levels;
    xp_output prefix; // what the levels above have put before each line
} walk;

static void walk_deinit(walk *self) {
    free(self->levels.items);
    xp_output_deinit(&self->prefix);
}

static void descend(walk *self, const xp_graph_node *node, double period, double shown) {
    const xp_graph_node *first = self->nodes + node->first_branch;
    uint32_t count = node->branch_count < self->limit ? node->branch_count : self->limit;
    if (count)
        *XP_APPEND(self->levels) =
            (level){first, first + count, self->prefix.size, period, shown, count > 1};
}

// Sets `at` to the level of the next node, and the prefix to that level's. False at the end.
static bool step(walk *self, level *at) {
    if (!self->levels.count)
        return false;
    level *deepest = &self->levels.items[self->levels.count - 1];
    *at = *deepest;
    self->prefix.size = at->prefix_size;
    self->levels.count -= ++deepest->next == deepest->end;
    return true;
}

static void put_amount(xp_output *output, const xp_graph_style *style, double period,
                       double samples, double whole) {
    if (style->amount == XP_GRAPH_PERCENT)
        xp_put_format(output, "%.2f%%", 100 * period / whole);
    else
        xp_put_format(output, "%.0f", style->amount == XP_GRAPH_PERIOD ? period : samples);
}

void xp_graph_put_tree(const xp_calltree *tree, const xp_graph_style *style, xp_output *output) {
    const xp_whole_tree *whole = (const xp_whole_tree *)tree;
    XP_CLEANUP(walk_deinit) walk self = {whole->graph.items, style->limit, .prefix.fd = -1};
    xp_put_repeated(&self.prefix, ' ', MARGIN);
    descend(&self, self.nodes + style->root, style->period, style->period);
    for (level at; step(&self, &at);) {
        const xp_graph_node *node = at.next;
        double total = style->fractal ? at.period : style->total;
        // A lone callee continues the branch, until that has lost enough to be worth a new figure.
        bool has_figure =
            at.forks || at.shown - node->period >= total * fmax(style->threshold, 1e-9);
        bool last = node + 1 == at.end;
        if (has_figure) {
            xp_put_string(&self.prefix, last ? "`--" : "|--");
            put_amount(&self.prefix, style, node->period, node->samples, total);
            xp_put_string(&self.prefix, "--");
        }
        size_t used = self.prefix.size;
        size_t width =
            style->columns > used + LEAST_NAME_WIDTH ? style->columns - used : LEAST_NAME_WIDTH;
        const char *name = whole->names[node->frame];
        xp_put(output, self.prefix.bytes, used);
        if (style->columns && strlen(name) > width)
            style->shorten(node->frame, width);
        else
            xp_put_string(output, name);
        xp_put_char(output, '\n');
        self.prefix.size = at.prefix_size;
        if (has_figure)
            xp_put_string(&self.prefix, last ? "   " : "|  ");
        descend(&self, node, node->period, has_figure ? node->period : at.shown);
    }
    xp_put_char(output, '\n');
}

typedef struct whole_stack {
    const xp_graph_node *leaf;
    char *line; // each frame ends in a semicolon, but the last
} whole_stack;

static int heavier_stack(const void *a, const void *b) {
    const whole_stack *left = a, *right = b;
    int order = XP_COMPARE(right->leaf->own_period, left->leaf->own_period);
    return order ? order : strcmp(left->line, right->line);
}

static void add_frame(xp_output *line, const char *name) {
    size_t start = line->size;
    xp_put_string(line, name);
    for (char *at = line->bytes + start; (at = memchr(at, ';', line->bytes + line->size - at));)
        *at = ':';
    xp_put_char(line, ';');
}

static void put_stack(xp_output *output, const xp_graph_style *style, whole_stack stack) {
    xp_put_repeated(output, ' ', style->folded ? 0 : MARGIN);
    put_amount(output, style, stack.leaf->own_period, stack.leaf->own_samples, style->total);
    if (style->folded) {
        xp_put_char(output, ' ');
        xp_put_string(output, stack.line);
    } else {
        while (stack.line) {
            xp_put_char(output, '\n');
            xp_put_repeated(output, ' ', FLAT_MARGIN);
            xp_put_string(output, strsep(&stack.line, ";"));
        }
        xp_put_char(output, '\n');
    }
    xp_put_char(output, '\n');
}

void xp_graph_put_stacks(const xp_calltree *tree, const xp_graph_style *style, xp_output *output) {
    const xp_whole_tree *whole = (const xp_whole_tree *)tree;
    XP_CLEANUP(walk_deinit) walk self = {whole->graph.items, UINT32_MAX, .prefix.fd = -1};
    XP_CLEANUP(xp_arena_deinit) xp_arena lines = {0};
    struct {
        whole_stack *items;
        size_t count, capacity;
    } stacks = {0};
    if (style->head)
        add_frame(&self.prefix, style->head);
    descend(&self, self.nodes + style->root, 0, 0);
    for (level at; step(&self, &at);) {
        const xp_graph_node *node = at.next;
        add_frame(&self.prefix, whole->names[node->frame]);
        if (node->own_samples > 1e-6 && node->own_period >= style->total * style->threshold)
            *XP_APPEND(stacks) =
                (whole_stack){node, xp_arena_copy(&lines, self.prefix.bytes, self.prefix.size - 1)};
        descend(&self, node, 0, 0);
    }
    if (stacks.count)
        qsort(stacks.items, stacks.count, sizeof *stacks.items, heavier_stack);
    for (size_t i = 0; i < stacks.count && i < style->limit; i++)
        put_stack(output, style, stacks.items[i]);
    free(stacks.items);
}
