// The usual way is to follow the code onward until it returns, and see how far that moves the stack
// pointer. A function that never returns is followed from its start instead.
//
// The danger is a call that never returns, after which the next function begins. The ABI shows up
// such a path: at every call, the stack is aligned to 16 bytes.
#include "symbols/unwind_code.h"

#include <string.h>

#include "base/map.h"
#include "xperf/disassembly.h"

enum { RBP = 6, RSP = 7, REGISTERS = 16, UNKNOWN = 254 };
enum { MOST_STEPS = 4000, LONGEST_INSTRUCTION = 15, ADD_SIZE = 3, LOOK_BACK = 1024 };

typedef enum effect {
    GOES_ON,
    ADDS,
    PADS,
    PUSHES,
    POPS,
    MOVES_SP,    // by `amount`
    RESTORES_SP, // to the frame pointer plus `amount`
    LOSES_SP,    // as by aligning it
    SETS_FP,     // to the stack pointer
    CLEARS_FP,   // as a thread's first code does
    LEAVES,
    CALLS,
    BRANCHES,   // to `target`, or on
    JUMPS,      // to `target`
    JUMPS_AWAY, // to an address in a register or in memory
    SWITCHES,   // the same, through a table whose cases usually follow
    RETURNS,
    STOPS,
} effect;

typedef struct step {
    effect effect;
    unsigned size, reg;
    int32_t amount;
    uint64_t target;
} step;

// An address, as a register's value at the start of the path plus an offset.
typedef struct place {
    uint8_t base;
    int32_t offset;
} place;

// One way through the code.
typedef struct path {
    uint64_t at;
    place sp, fp;
    place slots[REGISTERS];  // where each was popped from or, from a function's start, pushed to
    uint8_t call_remainders; // a bit for the stack pointer's offset modulo 16, in words, at a call
    bool has_popped;
} path;

typedef struct search {
    xp_dso *dso;
    xp_disassembler *disassembler;
    struct {
        path *items;
        size_t count, capacity;
    } paths;
    xp_map seen;
    bool trusts_jumps; // takes any jump to a computed address for a tail call
} search;

static unsigned register_number(const char *name) {
    static const char *const names[REGISTERS] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                                 "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                                 "r12", "r13", "r14", "r15"};
    for (unsigned i = 0; i < REGISTERS; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return UNKNOWN;
}

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// Of "]", " + 8]" or " - 0x28]". False for anything else.
static bool parse_displacement(const char *text, int32_t *amount) {
    char *end = (char *)text;
    *amount = *text == ' ' ? (int32_t)strtol(text + 3, &end, 0) * (text[1] == '-' ? -1 : 1) : 0;
    return *end == ']';
}

// For an instruction whose first operand is the stack pointer.
static void classify_sp_change(const char *verb, const char *source, step *found) {
    char *end;
    const char *rest;
    int32_t number = (int32_t)strtoull(source, &end, 0);
    bool is_number = end != source && !*end;
    found->effect = LOSES_SP;
    if (after(verb, "cmp ") || after(verb, "test ")) {
        found->effect = GOES_ON;
    } else if (is_number && (after(verb, "add ") || after(verb, "sub "))) {
        found->effect = MOVES_SP;
        found->amount = *verb == 'a' ? number : -number;
    } else if ((after(verb, "mov ") && strcmp(source, "rbp") == 0) ||
               ((rest = after(source, "[rbp")) && parse_displacement(rest, &found->amount))) {
        found->effect = RESTORES_SP;
    } else if ((rest = after(source, "[rsp")) && parse_displacement(rest, &found->amount)) {
        found->effect = MOVES_SP;
    }
}

static step classify(const xp_instruction *instruction) {
    static const char *const prefixes[] = {"bnd ", "notrack ", "repz ", "rep "};
    step found = {.size = instruction->size, .target = instruction->target};
    const char *verb = instruction->text;
    if (!verb)
        return (step){.effect = found.size > 1 ? GOES_ON : STOPS, .size = found.size};
    for (size_t i = 0; i < XP_LENGTH(prefixes); i++)
        verb = after(verb, prefixes[i]) ? after(verb, prefixes[i]) : verb;
    const char *operands = verb + strcspn(verb, " ");
    operands += strspn(operands, " ");
    found.reg = register_number(operands);

    if (after(verb, "push"))
        found.effect = PUSHES;
    else if (after(verb, "pop ") || after(verb, "popf"))
        found.effect = POPS;
    else if (after(verb, "call"))
        found.effect = CALLS;
    else if (after(verb, "ret"))
        found.effect = RETURNS;
    else if (after(verb, "leave"))
        found.effect = LEAVES;
    else if (after(verb, "jmp"))
        found.effect = instruction->target_at        ? JUMPS
                       : strstr(operands, "*8 + 0x") ? SWITCHES
                                                     : JUMPS_AWAY;
    else if (instruction->target_at)
        found.effect = BRANCHES;
    else if (after(verb, "hlt") || after(verb, "ud2") || after(verb, "int3"))
        found.effect = STOPS;
    else if (after(verb, "nop"))
        found.effect = PADS;
    else if (after(operands, "rsp, "))
        classify_sp_change(verb, after(operands, "rsp, "), &found);
    else if (after(verb, "mov ") && strcmp(operands, "rbp, rsp") == 0)
        found.effect = SETS_FP;
    else if (after(verb, "xor ") && strcmp(operands + 1, "bp, ebp") == 0)
        found.effect = CLEARS_FP;
    else if (after(verb, "add "))
        found.effect = ADDS;
    return found;
}

static step step_at(const search *self, uint64_t offset) {
    const uint8_t *code = xp_dso_code(self->dso, offset, LONGEST_INSTRUCTION);
    if (!code)
        return (step){.effect = STOPS, .size = 1};
    xp_instruction instruction;
    xp_disassemble(self->disassembler, code, LONGEST_INSTRUCTION, offset, &instruction);
    return classify(&instruction);
}

static void note_call(path *way) {
    if (way->sp.base == RSP)
        way->call_remainders |= 1 << (way->sp.offset >> 3 & 1);
}

static void pop(path *way, unsigned reg) {
    // What lies below the first stack pointer was pushed on the way, so it is in its register now.
    bool pushed_on_the_way = way->sp.base == RSP && way->sp.offset < 0;
    if (reg < REGISTERS && reg != RSP)
        way->slots[reg] = pushed_on_the_way ? (place){0} : way->sp;
    way->sp.offset += 8;
    way->has_popped = true;
}

static void push(path *way, unsigned reg, bool from_start) {
    way->sp.offset -= 8;
    if (from_start && reg < REGISTERS && !way->slots[reg].base)
        way->slots[reg] = way->sp;
}

// Carries out an instruction that does not end the path.
static void advance(search *self, path *way, step next, bool from_start) {
    way->at += next.size;
    if (next.effect == PUSHES)
        push(way, next.reg, from_start);
    if (next.effect == RESTORES_SP || next.effect == LEAVES)
        way->sp = way->fp;
    if (next.effect == MOVES_SP || next.effect == RESTORES_SP)
        way->sp.offset = (int32_t)((uint32_t)way->sp.offset + next.amount);
    if (next.effect == POPS || next.effect == LEAVES)
        pop(way, next.effect == LEAVES ? RBP : next.reg);
    if (next.effect == LOSES_SP)
        way->sp = (place){UNKNOWN, 0};
    if (next.effect == SETS_FP)
        way->fp = way->sp;
    if (next.effect == CALLS)
        note_call(way);
    if (next.effect == JUMPS)
        way->at = next.target;
    if (next.effect == BRANCHES) {
        path taken = *way;
        taken.at = next.target;
        *XP_APPEND(self->paths) = taken;
    }
}

// Whether the stack was aligned at each call, if the return address lies at this offset.
static bool calls_were_aligned(const path *way, int32_t return_address_at) {
    return !(way->call_remainders >> (return_address_at >> 3 & 1) & 1);
}

static bool ends_path(step next) {
    return next.effect == RETURNS || next.effect == JUMPS_AWAY || next.effect == STOPS;
}

static bool is_plausible_return(const search *self, const path *way, step last) {
    bool is_tail_call = last.effect == JUMPS_AWAY && (way->has_popped || self->trusts_jumps);
    if (last.effect != RETURNS && !is_tail_call)
        return false;
    if (way->sp.base != RSP)
        return way->sp.base == RBP;
    return way->sp.offset >= 0 && calls_were_aligned(way, way->sp.offset);
}

// Follows every path, until one reaches `goal` or, if that is 0, returns.
static bool follow(search *self, path start, uint64_t goal, path *found) {
    self->paths.count = 0;
    xp_map_deinit(&self->seen);
    *XP_APPEND(self->paths) = start;
    for (size_t i = 0; i < self->paths.count; i++) {
        path way = self->paths.items[i];
        while (self->seen.count < MOST_STEPS && !xp_map_ensure(&self->seen, way.at)->number++) {
            step next = step_at(self, way.at);
            // Position-independent code adds a table's entry to the table's address.
            if (next.effect == JUMPS_AWAY && step_at(self, way.at - ADD_SIZE).effect == ADDS &&
                next.reg < REGISTERS)
                next.effect = SWITCHES;
            if (goal ? way.at == goal : is_plausible_return(self, &way, next)) {
                *found = way;
                return true;
            }
            if (ends_path(next) || (goal && (way.at < start.at || way.at > goal + LOOK_BACK)))
                break;
            advance(self, &way, next, goal);
        }
    }
    return false;
}

static path path_from(uint64_t offset) {
    return (path){.at = offset, .sp = {RSP, 0}, .fp = {RBP, 0}};
}

static bool rule_by_return(search *self, path start, xp_unwind_rule *rule) {
    path end;
    if (!follow(self, start, 0, &end))
        return false;
    rule->cfa = (xp_value_rule){end.sp.offset + 8, XP_EQUAL_TO, end.sp.base};
    for (unsigned i = 0; i < REGISTERS; i++)
        if (end.slots[i].base == RSP || end.slots[i].base == RBP)
            rule->registers[i] =
                (xp_value_rule){end.slots[i].offset, XP_SAVED_AT, end.slots[i].base};
    return true;
}

static bool rule_from_start(search *self, uint64_t start, uint64_t offset, xp_unwind_rule *rule) {
    path end;
    if (!follow(self, path_from(start), offset, &end))
        return false;
    bool keeps_fp = end.fp.base == RSP && end.fp.offset == -8;
    bool is_aligned = end.sp.base == RSP && end.sp.offset < 0 && end.sp.offset % 16 == -8;
    if (!keeps_fp && !is_aligned)
        return false;
    rule->cfa = keeps_fp ? (xp_value_rule){16, XP_EQUAL_TO, RBP}
                         : (xp_value_rule){8 - end.sp.offset, XP_EQUAL_TO, RSP};
    for (unsigned i = 0; i < REGISTERS; i++)
        if (end.slots[i].base == RSP)
            rule->registers[i] = (xp_value_rule){end.slots[i].offset - 8, XP_SAVED_AT, XP_CFA};
    return true;
}

// Decoding from anywhere soon falls into step with the true instructions. A function may start
// wherever the code before it cannot go on, and the nearest start that fits is taken.
static bool rule_by_start(search *self, uint64_t offset, xp_unwind_rule *rule) {
    enum { THREAD_START_SIZE = 16 };
    uint64_t starts[LOOK_BACK], cleared_at = 0;
    size_t count = 0;
    bool may_start = false;
    for (uint64_t at = offset > LOOK_BACK ? offset - LOOK_BACK : 0; at < offset;) {
        step next = step_at(self, at);
        if (may_start && next.effect != PADS)
            starts[count++] = at;
        if (next.effect != PADS)
            may_start = ends_path(next) || next.effect == JUMPS || next.effect == CALLS;
        cleared_at = next.effect == CLEARS_FP ? at : cleared_at;
        at += next.size;
    }
    while (count--)
        if (rule_from_start(self, starts[count], offset, rule))
            return true;
    rule->outermost = offset - cleared_at <= THREAD_START_SIZE;
    return rule->outermost;
}

bool xp_infer_unwind_rule(xp_dso *dso, uint64_t offset, bool after_call, xp_unwind_rule *rule) {
    search self = {.dso = dso};
    xp_error *error = xp_disassembler_open(XP_X86_64, true, &self.disassembler);
    if (error) {
        xp_error_free(error);
        return false;
    }
    *rule = (xp_unwind_rule){.return_address = {-8, XP_SAVED_AT, XP_CFA}, .inferred = true};
    path start = path_from(offset);
    if (after_call)
        note_call(&start);
    bool found = rule_by_return(&self, start, rule);
    self.trusts_jumps = true;
    if (!found)
        found =
            after_call ? rule_by_start(&self, offset, rule) : rule_by_return(&self, start, rule);
    xp_disassembler_close(self.disassembler);
    xp_map_deinit(&self.seen);
    free(self.paths.items);
    return found;
}

int32_t xp_infer_frame_pointer(xp_dso *dso, uint64_t offset) {
    const xp_symbol *function = xp_dso_find_bounds(dso, offset - 1);
    search self = {.dso = dso};
    if (!function)
        return -1;
    xp_error_free(xp_disassembler_open(XP_X86_64, true, &self.disassembler));
    if (!self.disassembler)
        return -1;
    path end;
    bool found = follow(&self, path_from(function->start), offset, &end);
    xp_disassembler_close(self.disassembler);
    xp_map_deinit(&self.seen);
    free(self.paths.items);
    return found && end.sp.base == RSP && end.fp.base == RSP ? end.fp.offset - end.sp.offset : -1;
}
