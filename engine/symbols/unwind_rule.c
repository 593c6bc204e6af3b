#include "symbols/unwind_rule.h"

#include <dwarf.h>
#include <string.h>

#include "symbols/dwarf.h"
#include "symbols/elf_symbols.h"
#include "symbols/unwind_code.h"
#include "symbols/unwind_go.h"

static xp_value_rule value_rule(xp_value_kind kind, unsigned base, int64_t offset) {
    if ((base >= XP_REGISTER_COUNT && base != XP_CFA) || offset != (int32_t)offset)
        return (xp_value_rule){.kind = XP_LOST};
    return (xp_value_rule){offset, kind, base};
}

typedef struct expression {
    const Dwarf_Op *at, *end;
} expression;

static const Dwarf_Op *accept(expression *ops, unsigned atom) {
    return ops->at < ops->end && ops->at->atom == atom ? ops->at++ : NULL;
}

// Takes a leading "register + offset".
static xp_value_rule take_sum(expression *ops) {
    const Dwarf_Op *op = ops->at++;
    if (op->atom == DW_OP_call_frame_cfa) {
        op = accept(ops, DW_OP_plus_uconst);
        return value_rule(XP_EQUAL_TO, XP_CFA, op ? op->number : 0);
    }
    if (op->atom == DW_OP_bregx)
        return value_rule(XP_EQUAL_TO, op->number, op->number2);
    bool based = op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31;
    return value_rule(XP_EQUAL_TO, based ? op->atom - DW_OP_breg0 : XP_REGISTER_COUNT, op->number);
}

// A lazy PLT entry pushes a word partway through: (pc & 15) >= N adds 1 << SHIFT.
static bool is_plt_expression(const expression *ops) {
    return ops->end - ops->at == 8 && ops->at[1].atom == DW_OP_lit15 && ops->at[4].atom == DW_OP_ge;
}

static bool reduce_cfa(expression ops, uint64_t address, xp_unwind_rule *rule) {
    rule->cfa = take_sum(&ops);
    if (rule->cfa.kind == XP_LOST || rule->cfa.base == XP_CFA)
        return false;
    if (is_plt_expression(&ops)) {
        if ((int)(address & 15) >= ops.at[3].atom - DW_OP_lit0)
            rule->cfa_addend = ops.at[5].atom == DW_OP_lit3 ? 8 : 4;
        return true;
    }
    if (accept(&ops, DW_OP_deref))
        rule->cfa.kind = XP_SAVED_AT;
    const Dwarf_Op *addend = accept(&ops, DW_OP_plus_uconst);
    rule->cfa_addend = addend ? addend->number : 0;
    return ops.at == ops.end;
}

// `undefined` may be NULL.
static xp_value_rule reduce_register(Dwarf_Frame *frame, int number, bool *undefined) {
    Dwarf_Op room[3], *first;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &first, &count) != 0)
        return (xp_value_rule){.kind = XP_LOST};
    if (!count) {
        if (undefined)
            *undefined = first != NULL;
        return (xp_value_rule){0};
    }
    if (first->atom == DW_OP_regx)
        return value_rule(XP_EQUAL_TO, first->number, 0);
    // libdw puts the CFA under every expression, also those that start from a register.
    expression ops = {first, first + count};
    if (count > 1 && first[1].atom >= DW_OP_breg0 && first[1].atom <= DW_OP_breg31)
        ops.at++;
    xp_value_rule place = take_sum(&ops);
    if (!accept(&ops, DW_OP_stack_value) && place.kind != XP_LOST)
        place.kind = XP_SAVED_AT;
    return ops.at == ops.end ? place : (xp_value_rule){.kind = XP_LOST};
}

static bool reduce(Dwarf_CFI *table, uint64_t address, unsigned machine, xp_unwind_rule *rule) {
    XP_AUTOFREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops;
    size_t count;
    bool signal = false, outermost = false;
    *rule = (xp_unwind_rule){0};
    if (!table || dwarf_cfi_addrframe(table, address, &frame) != 0 ||
        dwarf_frame_cfa(frame, &ops, &count) != 0 || !count ||
        !reduce_cfa((expression){ops, ops + count}, address, rule))
        return false;
    int column = dwarf_frame_info(frame, NULL, NULL, &signal);
    rule->return_address = reduce_register(frame, column, &outermost);
    if (rule->return_address.kind == XP_UNCHANGED)
        rule->return_address = value_rule(XP_EQUAL_TO, column, 0);
    rule->signal = signal;
    rule->outermost = outermost;
    for (int i = 0; i < (machine == EM_AARCH64 ? XP_REGISTER_COUNT : 16); i++)
        rule->registers[i] = reduce_register(frame, i, NULL);
    return true;
}

static Dwarf_CFI *debug_frame(xp_object *object) {
    GElf_Shdr header;
    bool present = xp_elf_section(object->binary, ".debug_frame", &header) ||
                   xp_elf_section(xp_object_debug_file(object), ".debug_frame", &header);
    xp_dwarf *dwarf = present ? xp_object_dwarf(object) : NULL;
    return dwarf ? dwarf_getcfi(xp_dwarf_handle(dwarf)) : NULL;
}

// For x86 code that has put this many bytes on the stack since it was called.
static xp_unwind_rule x86_rule(int word, int pushed) {
    enum { ESP = 4, RSP = 7 };
    return (xp_unwind_rule){.cfa = {word + pushed, XP_EQUAL_TO, word == 4 ? ESP : RSP},
                            .return_address = {-word, XP_SAVED_AT, XP_CFA}};
}

// Most linkers describe no stubs. A stub leaves things as the call did.
static bool stub_rule(const xp_elf *elf, uint64_t address, xp_unwind_rule *rule) {
    GElf_Shdr header;
    const char *const *name = xp_stub_sections;
    while (!xp_elf_section(elf, *name, &header) || address - header.sh_addr >= header.sh_size)
        if (!*++name)
            return false;
    if (elf->header.e_machine == EM_AARCH64)
        *rule = (xp_unwind_rule){.cfa = {0, XP_EQUAL_TO, XP_ARM64_SP},
                                 .return_address = {0, XP_EQUAL_TO, XP_ARM64_LR}};
    else
        *rule = x86_rule(elf->header.e_machine == EM_386 ? 4 : 8, 0);
    return true;
}

// arm64's signal trampoline has no usable CFI, so it is known by its code: mov x8, #139; svc #0.
// Above the stack pointer lie a siginfo and a ucontext with x0 to x30, sp and pc.
static bool arm64_signal_rule(xp_object *object, uint64_t offset, xp_unwind_rule *rule) {
    static const uint8_t trampoline[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
    enum { SAVED_REGISTERS = 128 + 184 };
    const uint8_t *code = xp_dso_code(&object->dso, (offset + 1) & ~3ULL, sizeof trampoline);
    if (!code || memcmp(code, trampoline, sizeof trampoline) != 0)
        return false;
    *rule = (xp_unwind_rule){.signal = true};
    for (int i = 0; i < XP_REGISTER_COUNT; i++)
        rule->registers[i] = (xp_value_rule){SAVED_REGISTERS + 8 * i, XP_SAVED_AT, XP_ARM64_SP};
    rule->cfa = rule->registers[XP_ARM64_SP];
    rule->return_address = (xp_value_rule){SAVED_REGISTERS + 8 * 32, XP_SAVED_AT, XP_ARM64_SP};
    return true;
}

// The dynamic linker's entry code has no CFI either.
static bool entry_rule(const xp_elf *elf, uint64_t address, xp_unwind_rule *rule) {
    enum { ENTRY_CODE_SIZE = 72 };
    *rule = (xp_unwind_rule){.outermost = true};
    return elf->header.e_entry && address - elf->header.e_entry < ENTRY_CODE_SIZE;
}

// Python calls each function through a copy of a trampoline, which on x86-64 may keep no frame
// pointer: [endbr64;] sub $8, %rsp; call *%rcx; add $8, %rsp; ret.
static bool python_rule(xp_object *object, uint64_t offset, xp_unwind_rule *rule) {
    enum { SIZE = 11, ENDBR_SIZE = 4, SUB_SIZE = 4 };
    const xp_symbol *symbol = xp_dso_find_symbol(&object->dso, offset);
    uint64_t size = symbol ? symbol->end - symbol->start : 0;
    if ((size != SIZE && size != SIZE + ENDBR_SIZE) || strncmp(symbol->raw_name, "py::", 4) != 0)
        return false;
    uint64_t left = symbol->end - offset;
    *rule = x86_rule(8, left > 1 && left <= SIZE - SUB_SIZE ? 8 : 0);
    return true;
}

static bool derive(xp_object *object, uint64_t offset, xp_unwind_rule *rule) {
    XP_ASK(object);
    xp_dso_kind kind = object->dso.identity.kind;
    if (kind == XP_DSO_ANONYMOUS || kind == XP_DSO_JITDUMP)
        return python_rule(object, offset, rule);
    if (kind != XP_DSO_FILE && kind != XP_DSO_VDSO)
        return false;
    xp_object_open(object);
    const xp_elf *elf = object->binary;
    if (!elf)
        return false;
    if (!object->sought_frames)
        object->frames = dwarf_getcfi_elf(elf->handle);
    object->sought_frames = true;
    unsigned machine = elf->header.e_machine;
    uint64_t address = xp_segments_address(&object->segments, offset);
    return (machine == EM_AARCH64 && arm64_signal_rule(object, offset, rule)) ||
           xp_go_unwind_rule(object, offset, rule) ||
           reduce(object->frames, address, machine, rule) || stub_rule(elf, address, rule) ||
           reduce(debug_frame(object), address, machine, rule) || entry_rule(elf, address, rule);
}

// A signal handler returns to: mov $15, %rax; syscall. Then a ucontext lies at the stack pointer.
static bool x86_64_signal_rule(xp_object *object, uint64_t offset, xp_unwind_rule *rule) {
    static const char by_rax[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05",
                      by_eax[] = "\xb8\x0f\0\0\0\x0f\x05";
    static const uint8_t place_of[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7};
    enum { RSP = 7, SAVED_REGISTERS = 40, PLACE_OF_PC = 16 };
    const uint8_t *code = xp_dso_code(&object->dso, offset, sizeof by_rax);
    if (!code || (memcmp(code, by_rax, sizeof by_rax - 1) != 0 &&
                  memcmp(code, by_eax, sizeof by_eax - 1) != 0))
        return false;
    *rule = (xp_unwind_rule){.signal = true};
    for (size_t i = 0; i < XP_LENGTH(place_of); i++)
        rule->registers[i] = (xp_value_rule){SAVED_REGISTERS + 8 * place_of[i], XP_SAVED_AT, RSP};
    rule->cfa = rule->registers[RSP];
    rule->return_address = (xp_value_rule){SAVED_REGISTERS + 8 * PLACE_OF_PC, XP_SAVED_AT, RSP};
    return true;
}

// Whether the bytes before an offset may be a call.
static bool follows_call(xp_object *object, uint64_t offset) {
    enum { LONGEST_CALL = 7 };
    const uint8_t *code = xp_dso_code(&object->dso, offset - LONGEST_CALL, LONGEST_CALL);
    if (!code)
        return true;
    const uint8_t *end = code + LONGEST_CALL;
    if (object->binary->header.e_machine == EM_AARCH64) {
        uint32_t last = xp_load32(end - 4);
        return last >> 26 == 0x25 || (last & 0xfeff0000) == 0xd63f0000; // bl, or a kind of blr
    }
    for (int size = 2; size <= LONGEST_CALL; size++)
        if (end[-size] == 0xff && (end[1 - size] >> 3 & 7) == 2)
            return true;
    return end[-5] == 0xe8;
}

static bool planted_rule(xp_object *object, uint64_t offset, xp_unwind_rule *rule) {
    XP_AUTOFREE Dwarf_Frame *frame = NULL;
    uint64_t address = xp_segments_address(&object->segments, offset), start = 0;
    if (!object->frames || follows_call(object, offset) ||
        dwarf_cfi_addrframe(object->frames, address, &frame) != 0)
        return false;
    dwarf_frame_info(frame, &start, NULL, NULL);
    *rule = (xp_unwind_rule){.outermost = true, .planted = true};
    return start == address;
}

// The C libraries describe no frame just after that system call, where the new thread starts too.
static bool follows_clone(xp_object *object, uint64_t offset) {
    enum { LOOK_BACK = 40, SYSCALL_WITHIN = 10 };
    static const char *const numbers[] = {"\xb8\x38", "\xb8\xb3\x01", "\xb0\x38"}; // into %eax, %al
    const uint8_t *code = xp_dso_code(&object->dso, offset - LOOK_BACK, LOOK_BACK);
    if (!code || !memmem(code + LOOK_BACK - SYSCALL_WITHIN, SYSCALL_WITHIN, "\x0f\x05", 2))
        return false;
    for (size_t i = 0; i < XP_LENGTH(numbers); i++)
        if (memmem(code, LOOK_BACK, numbers[i], strlen(numbers[i])))
            return true;
    return false;
}

// An object's rules are kept by offset. Those that hold only for a caller, or only for interrupted
// code, have one of these bits in their key.
static const uint64_t FOR_CALLER = 1ULL << 63, FOR_INTERRUPTED = 1ULL << 62;

// For what the tables do not say. `from_tables` is their rule, or NULL.
static bool derive_special(xp_object *object, uint64_t key, const xp_unwind_rule *from_tables,
                           xp_unwind_rule *rule) {
    XP_ASK(object);
    bool is_caller = key & FOR_CALLER;
    uint64_t offset = (key & ~(FOR_CALLER | FOR_INTERRUPTED)) + is_caller;
    xp_object_open(object);
    if (!object->binary)
        return false;
    bool is_x86_64 = object->binary->header.e_machine == EM_X86_64;
    if (is_caller && is_x86_64 && x86_64_signal_rule(object, offset, rule))
        return true;
    if (is_caller && planted_rule(object, offset, rule))
        return true;
    if (from_tables || !is_x86_64 || !xp_infer_unwind_rule(&object->dso, offset, is_caller, rule))
        return false;
    rule->follows_clone = !is_caller && follows_clone(object, offset);
    return true;
}

static const xp_unwind_rule *rule_for_key(xp_object *object, uint64_t key,
                                          const xp_unwind_rule *from_tables) {
    const xp_map_entry *known = xp_map_find(&object->rule_at, key);
    uint64_t number = known ? known->number : 0;
    if (!known) {
        xp_unwind_rule rule;
        bool is_special = key & (FOR_CALLER | FOR_INTERRUPTED);
        if (is_special ? derive_special(object->reader, key, from_tables, &rule)
                       : derive(object->reader, key, &rule))
            number = xp_intern(&object->rules, &rule, sizeof rule) + 1;
        xp_map_ensure(&object->rule_at, key)->number = number;
    }
    return number ? (const xp_unwind_rule *)object->rules.items[number - 1].bytes : NULL;
}

const xp_unwind_rule *xp_dso_unwind_rule(xp_dso *dso, uint64_t offset, bool is_caller) {
    xp_object *object = (xp_object *)dso;
    XP_ASK(object);
    const xp_unwind_rule *rule = rule_for_key(object, offset, NULL);
    if (dso->identity.kind != XP_DSO_FILE || (rule && (!is_caller || rule->signal)))
        return rule;
    const xp_unwind_rule *special =
        rule_for_key(object, offset | (is_caller ? FOR_CALLER : FOR_INTERRUPTED), rule);
    return special ? special : rule;
}
