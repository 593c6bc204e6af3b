// libtraceevent knows the dialect of C that print formats are written in, but it trusts its input:
// `1 / 0` in a format is enough to crash it. So it runs in a child process, which sends the tree
// back.
#include <ctype.h>
#include <errno.h>
#include <event-parse.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/output.h"
#include "tracepoints/program.h"
#include "xperf/file.h"

typedef struct tep_print_arg tep_argument;

static void put_node(xp_output *tree, xp_node_kind kind, uint64_t number, uint32_t children,
                     const char *field, const char *text) {
    xp_put_char(tree, kind);
    xp_put(tree, &number, sizeof number);
    xp_put(tree, &children, sizeof children);
    xp_put(tree, field ? field : "", field ? strlen(field) + 1 : 1);
    xp_put(tree, text ? text : "", text ? strlen(text) + 1 : 1);
}

// Old kernels left these enumerators in their formats unexpanded.
static uint64_t value_of_name(const char *name) {
    static const char *const softirqs[] = {
        "HI_SOFTIRQ",       "TIMER_SOFTIRQ",   "NET_TX_SOFTIRQ", "NET_RX_SOFTIRQ",  "BLOCK_SOFTIRQ",
        "IRQ_POLL_SOFTIRQ", "TASKLET_SOFTIRQ", "SCHED_SOFTIRQ",  "HRTIMER_SOFTIRQ", "RCU_SOFTIRQ"};
    if (isdigit((unsigned char)*name))
        return strtoull(name, NULL, 0);
    for (size_t i = 0; i < XP_LENGTH(softirqs); i++)
        if (strcmp(name, softirqs[i]) == 0)
            return i;
    return UINT64_MAX;
}

// A cast only drops high bits; the conversion decides about the sign.
static uint64_t mask_of_type(const char *type) {
    static const char *const narrow[] = {"u8",    "s8",  "char", "u16", "s16",
                                         "short", "u32", "s32",  "int"};
    if (strncmp(type, "unsigned ", 9) == 0)
        type += 9;
    for (size_t i = 0; i < XP_LENGTH(narrow); i++)
        if (strcmp(type, narrow[i]) == 0)
            return (1ULL << (8 << i / 3)) - 1;
    return UINT64_MAX;
}

static const tep_argument *without_casts(const tep_argument *argument) {
    while (argument->type == TEP_PRINT_TYPE)
        argument = argument->typecast.item;
    return argument;
}

static const char *field_name(const tep_argument *argument) {
    argument = without_casts(argument);
    return argument->type == TEP_PRINT_FIELD           ? argument->field.name
           : argument->type == TEP_PRINT_DYNAMIC_ARRAY ? argument->dynarray.field->name
                                                       : NULL;
}

static void put_argument(xp_output *tree, const tep_argument *argument);

static void put_names(xp_output *tree, xp_node_kind kind, const tep_argument *value,
                      const char *separator, const struct tep_print_flag_sym *names) {
    uint32_t count = 1;
    for (const struct tep_print_flag_sym *name = names; name; name = name->next)
        count++;
    put_node(tree, kind, 0, count, NULL, separator);
    put_argument(tree, value);
    for (const struct tep_print_flag_sym *name = names; name; name = name->next)
        put_node(tree, XP_NODE_CONSTANT, value_of_name(name->value), 0, NULL, name->str);
}

static void put_operator(xp_output *tree, const struct tep_print_arg_op *operator) {
    const char *name = operator->op;
    if (*name == '?') {
        put_node(tree, XP_NODE_CHOICE, 0, 3, NULL, NULL);
        put_argument(tree, operator->left);
        put_argument(tree, operator->right->op.left);
        put_argument(tree, operator->right->op.right);
        return;
    }
    if (*name == '[') {
        put_node(tree, XP_NODE_ELEMENT, 0, 1, field_name(operator->left), NULL);
    } else {
        put_node(tree, XP_NODE_OPERATOR, name[0] | name[1] << 8, 2, NULL, NULL);
        put_argument(tree, operator->left);
    }
    put_argument(tree, operator->right);
}

static void put_argument(xp_output *tree, const tep_argument *argument) {
    switch (argument ? argument->type : TEP_PRINT_NULL) {
    case TEP_PRINT_ATOM:
        put_node(tree, XP_NODE_CONSTANT, strtoull(argument->atom.atom, NULL, 0), 0, NULL,
                 argument->atom.atom);
        break;
    case TEP_PRINT_FIELD:
    case TEP_PRINT_DYNAMIC_ARRAY:
        put_node(tree, XP_NODE_FIELD, 0, 0, field_name(argument), NULL);
        break;
    case TEP_PRINT_STRING:
        put_node(tree, XP_NODE_FIELD, 0, 0, argument->string.string, NULL);
        break;
    case TEP_PRINT_DYNAMIC_ARRAY_LEN:
        put_node(tree, XP_NODE_LENGTH, 0, 0, argument->dynarray.field->name, NULL);
        break;
    case TEP_PRINT_BITMASK:
    case TEP_PRINT_CPUMASK:
        put_node(tree, argument->type == TEP_PRINT_BITMASK ? XP_NODE_BITMASK : XP_NODE_CPUMASK, 0,
                 0, argument->bitmask.bitmask, NULL);
        break;
    case TEP_PRINT_TYPE:
        put_node(tree, XP_NODE_CAST, mask_of_type(argument->typecast.type), 1, NULL, NULL);
        put_argument(tree, argument->typecast.item);
        break;
    case TEP_PRINT_FLAGS:
        put_names(tree, XP_NODE_FLAGS, argument->flags.field, argument->flags.delim,
                  argument->flags.flags);
        break;
    case TEP_PRINT_SYMBOL:
        put_names(tree, XP_NODE_SYMBOLIC, argument->symbol.field, NULL, argument->symbol.symbols);
        break;
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
        put_node(tree, XP_NODE_HEX, 0, 1, field_name(argument->hex.field),
                 argument->type == TEP_PRINT_HEX ? " " : "");
        put_argument(tree, argument->hex.size);
        break;
    case TEP_PRINT_INT_ARRAY:
        put_node(tree, XP_NODE_ARRAY, 0, 2, field_name(argument->int_array.field), NULL);
        put_argument(tree, argument->int_array.count);
        put_argument(tree, argument->int_array.el_size);
        break;
    case TEP_PRINT_OP:
        put_operator(tree, &argument->op);
        break;
    default:
        put_node(tree, XP_NODE_CONSTANT, 0, 0, NULL, NULL);
    }
}

// Before its version 1.8, libtraceevent does not know the sizes of the kernel's own types.
static void spell_out_sizes(char *text) {
    static const char wide[] = "sizeof(u64)";
    for (char *at = text; (at = strstr(at, wide));)
        *(char *)memset(at, ' ', strlen(wide)) = '8';
}

static void put_format(xp_output *tree, const xp_trace_format *format) {
    XP_AUTOFREE char *text = xp_strdup(format->text);
    spell_out_sizes(text);
    tep_set_loglevel(TEP_LOG_NONE);
    struct tep_handle *parser = tep_alloc();
    struct tep_event *event;
    tep_set_long_size(parser, format->owner->long_size);
    if (tep_parse_format(parser, &event, text, strlen(text), format->system) ||
        event->flags & (TEP_EVENT_FL_FAILED | TEP_EVENT_FL_ISBPRINT))
        return;
    uint32_t count = 0;
    for (const tep_argument *next = event->print_fmt.args; next; next = next->next)
        count++;
    put_node(tree, XP_NODE_FORMAT, 0, count, NULL, event->print_fmt.format);
    for (const tep_argument *next = event->print_fmt.args; next; next = next->next)
        put_argument(tree, next);
}

static _Noreturn void run_child(const xp_trace_format *format, int fd) {
    xp_output tree;
    xp_output_init(&tree, fcntl(fd, F_DUPFD, STDERR_FILENO + 1));
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    prctl(PR_SET_DUMPABLE, 0);
    // The longest real format takes about a millisecond of CPU time.
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_usec = 500000}}, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(10);
    put_format(&tree, format);
    _exit(xp_output_flush(&tree) != NULL);
}

bool xp_print_parse(const xp_trace_format *format, xp_output *tree) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        run_child(format, ends[1]);
    close(ends[1]);
    XP_AUTOFREE char *bytes = NULL;
    size_t size = 0;
    xp_error_free(xp_read_all(ends[0], &bytes, &size));
    close(ends[0]);
    int status = 0; // it stays so where SIGCHLD is ignored; a cut tree is then caught by its reader
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    xp_output_write(tree, bytes, size);
    return child > 0 && status == 0;
}
