// The numeric value of a print format's expression. As in perf, all arithmetic is unsigned and 64
// bits wide, and only the conversion gives a result its sign.
#include "tracepoints/program.h"

#define PAIR(first, second) ((first) | (second) << 8)

// A unary operator has 0 on its left.
static uint64_t operate(uint64_t operator, uint64_t left, uint64_t right) {
    switch (operator) {
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    case '/':
        return right ? left / right : 0;
    case '%':
        return right ? left % right : 0;
    case '&':
        return left & right;
    case '|':
        return left | right;
    case '^':
        return left ^ right;
    case '~':
        return ~right;
    case '!':
        return !right;
    case '<':
        return left < right;
    case '>':
        return left > right;
    case PAIR('<', '<'):
        return left << (right & 63);
    case PAIR('>', '>'):
        return left >> (right & 63);
    case PAIR('<', '='):
        return left <= right;
    case PAIR('>', '='):
        return left >= right;
    case PAIR('=', '='):
        return left == right;
    case PAIR('!', '='):
        return left != right;
    case PAIR('&', '&'):
        return left && right;
    case PAIR('|', '|'):
        return left || right;
    default:
        return 0;
    }
}

uint64_t xp_print_evaluate(const xp_print_run *run, const xp_print_node *node) {
    const xp_trace_field *field = node->field;
    const xp_print_node *children = node->children;
    switch (node->kind) {
    case XP_NODE_CONSTANT:
        return node->number;
    case XP_NODE_FIELD:
        return xp_trace_read(run->payload, field->offset, field->size);
    case XP_NODE_LENGTH:
        return xp_trace_read(run->payload, field->offset, field->size) >> 16;
    case XP_NODE_ELEMENT: {
        uint64_t offset = xp_print_evaluate(run, children) * field->element_size;
        if (field->placement == XP_TRACE_FIXED)
            return xp_trace_read(run->payload, field->offset + offset, field->element_size);
        return xp_trace_read(xp_trace_field_span(field, run->payload), offset, field->element_size);
    }
    case XP_NODE_CAST:
        return xp_print_evaluate(run, children) & node->number;
    case XP_NODE_CHOICE:
        return xp_print_evaluate(run, &children[xp_print_evaluate(run, children) ? 1 : 2]);
    case XP_NODE_OPERATOR:
        return operate(node->number, xp_print_evaluate(run, children),
                       xp_print_evaluate(run, children + 1));
    default:
        return 0;
    }
}
