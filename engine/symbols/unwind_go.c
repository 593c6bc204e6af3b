#include "symbols/unwind_go.h"

#include "symbols/go_program.h"

static bool is_named(const xp_go_function *function, const char *name) {
    return strcmp(function->name, name) == 0;
}

// The runtime has left the goroutine for good, or starts a thread. Go's own tracebacks end here.
static bool begins_stack(const xp_go_function *function) {
    if (is_named(function, "runtime.sigtramp"))
        return false;
    return function->flags & XP_GO_TOP_FRAME || is_named(function, "runtime.mcall") ||
           is_named(function, "runtime.morestack") || is_named(function, "runtime.clone") ||
           is_named(function, "runtime.gogo") || is_named(function, "gogo");
}

// Until Go 1.21 the functions that move to the system's stack had no frame of their own on x86.
static bool is_frameless_switch(const xp_go_table *table, const xp_go_function *function) {
    return function->flags & XP_GO_WRITES_SP &&
           xp_go_frame_size(table, function, (function->start + function->end) / 2) == 0;
}

// For a direct x86 call whose last byte is at `offset`.
static bool find_callee(xp_object *object, const xp_go_table *table, uint64_t offset,
                        xp_go_function *callee) {
    enum { CALL = 0xe8, CALL_SIZE = 5 };
    const uint8_t *call = xp_dso_code(&object->dso, offset + 1 - CALL_SIZE, CALL_SIZE);
    if (!call || call[0] != CALL)
        return false;
    uint64_t target =
        xp_segments_address(&object->segments, offset) + 1 + (int32_t)xp_load32(call + 1);
    return xp_go_function_at(table, target, callee) && callee->start == target;
}

static xp_unwind_rule x86_64_rule(int32_t size, bool switches) {
    enum { RBP = 6, RSP = 7 };
    xp_unwind_rule rule = {.return_address = {-8, XP_SAVED_AT, XP_CFA}};
    rule.cfa = switches ? (xp_value_rule){16, XP_EQUAL_TO, RBP}
                        : (xp_value_rule){size + 8, XP_EQUAL_TO, RSP};
    if (size || switches)
        rule.registers[RBP] = (xp_value_rule){-16, XP_SAVED_AT, XP_CFA};
    rule.skips_caller = switches && !size;
    return rule;
}

// The link register is saved at the bottom of a frame, and the frame pointer just below that.
static xp_unwind_rule arm64_rule(int32_t size, bool switches) {
    xp_unwind_rule rule = {.cfa = {size, XP_EQUAL_TO, XP_ARM64_SP},
                           .return_address = {0, XP_EQUAL_TO, XP_ARM64_LR}};
    if (!size)
        return rule;
    if (switches)
        rule.cfa = (xp_value_rule){8 + size, XP_EQUAL_TO, XP_ARM64_FP};
    rule.return_address = (xp_value_rule){-size, XP_SAVED_AT, XP_CFA};
    rule.registers[XP_ARM64_FP] = (xp_value_rule){-size - 8, XP_SAVED_AT, XP_CFA};
    return rule;
}

bool xp_go_unwind_rule(xp_object *object, uint64_t offset, xp_unwind_rule *rule) {
    enum { PROLOGUE_SIZE = 16 };
    unsigned machine = object->binary->header.e_machine;
    const xp_go_table *table = xp_object_go_table(object);
    uint64_t address = xp_segments_address(&object->segments, offset);
    xp_go_function function;
    if (!table || (machine != EM_X86_64 && machine != EM_AARCH64) ||
        !xp_go_function_at(table, address, &function))
        return false;
    int32_t size = xp_go_frame_size(table, &function, address);
    if (size < 0)
        return false;
    // Once such a function has set up its frame, only the frame pointer still leads back.
    bool switches = function.flags & XP_GO_WRITES_SP && address - function.start >= PROLOGUE_SIZE &&
                    (size || is_frameless_switch(table, &function));
    *rule = machine == EM_X86_64 ? x86_64_rule(size, switches) : arm64_rule(size, switches);
    rule->changes_stack = switches;
    rule->has_frame_record = size > 0;
    rule->is_go = true;
    rule->outermost = begins_stack(&function);
    // The runtime makes it look as if the interrupted instruction had called these.
    rule->signal =
        is_named(&function, "runtime.asyncPreempt") || is_named(&function, "runtime.sigpanic0");
    xp_go_function callee;
    rule->calls_switch = machine == EM_X86_64 && find_callee(object, table, offset, &callee) &&
                         is_frameless_switch(table, &callee);
    return true;
}

// An offset just past the start of the function with this name, or 0.
static uint64_t find_function(xp_object *object, const xp_go_table *table, const char *name,
                              size_t length) {
    xp_go_function function;
    for (uint32_t i = 0; xp_go_function_number(table, i, &function); i++)
        if (strncmp(function.name, name, length) == 0 && !function.name[length])
            return xp_segments_offset(&object->segments, function.start) + 1;
    return 0;
}

// The runtime switches stacks to call C, from one function, or to run a closure, which bears the
// name of the function that made it.
uint64_t xp_go_switch_caller(xp_dso *dso, uint64_t offset, uint64_t callee) {
    static const char to_c[] = "runtime.cgocall";
    xp_object *object = xp_reader_of(dso);
    XP_ASK(object);
    xp_object_open(object);
    const xp_go_table *table = xp_object_go_table(object);
    xp_go_function known;
    if (!table || !xp_go_function_at(table, xp_segments_address(&object->segments, offset), &known))
        return 0;
    const char *name = to_c, *end = to_c + strlen(to_c);
    if (!is_named(&known, "runtime.asmcgocall")) {
        if (!xp_go_function_at(table, xp_segments_address(&object->segments, callee), &known))
            return 0;
        name = known.name;
        end = strstr(name, ".func");
    }
    return end ? find_function(object, table, name, end - name) : 0;
}

uint64_t xp_go_callee_at(xp_dso *dso, uint64_t offset) {
    xp_object *object = xp_reader_of(dso);
    XP_ASK(object);
    xp_object_open(object);
    const xp_go_table *table = xp_object_go_table(object);
    xp_go_function callee;
    bool found = table && find_callee(object, table, offset, &callee);
    return found ? xp_segments_offset(&object->segments, callee.start) + 1 : 0;
}
