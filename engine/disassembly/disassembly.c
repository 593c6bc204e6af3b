#include "xperf/disassembly.h"

#include <capstone/capstone.h>
#include <string.h>

#include "base/library.h"
#include "base/memory.h"

#define CAPSTONE(self, function) XP_FROM_LIBRARY((self)->library, function)

enum { MNEMONIC_WIDTH = 7 };

struct xp_disassembler {
    void *library;
    xp_instruction_set set;
    csh handle;
    cs_insn *decoded;
    __typeof__(cs_disasm_iter) *decode;
    char text[sizeof(cs_insn)];
};

xp_error *xp_disassembler_open(xp_instruction_set set, bool intel_syntax,
                               xp_disassembler **opened) {
    XP_AUTOFREE char *name = xp_format("libcapstone.so.%d", CS_API_MAJOR);
    xp_disassembler made = {.library = xp_library_open(name), .set = set};
    if (!made.library)
        return xp_error_new("there is no %s; install libcapstone%d", name, CS_API_MAJOR);
    cs_mode mode = set == XP_X86_64 ? CS_MODE_64 : set == XP_X86_32 ? CS_MODE_32 : CS_MODE_ARM;
    cs_err status =
        CAPSTONE(&made, cs_open)(set == XP_ARM64 ? CS_ARCH_ARM64 : CS_ARCH_X86, mode, &made.handle);
    if (status != CS_ERR_OK)
        return xp_error_new("%s: %s", name, CAPSTONE(&made, cs_strerror)(status));
    if (set != XP_ARM64 && !intel_syntax)
        CAPSTONE(&made, cs_option)(made.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    made.decoded = CAPSTONE(&made, cs_malloc)(made.handle);
    made.decode = CAPSTONE(&made, cs_disasm_iter);
    *opened = xp_alloc(1, sizeof made);
    **opened = made;
    return NULL;
}

void xp_disassembler_close(xp_disassembler *self) {
    CAPSTONE(self, cs_free)(self->decoded, 1);
    CAPSTONE(self, cs_close)(&self->handle);
    free(self);
}

// The bytes of an x86 operand: its ModRM byte, index byte and displacement.
static size_t operand_size(uint8_t modrm, uint8_t sib) {
    unsigned mod = modrm >> 6, rm = modrm & 7;
    bool has_sib = mod != 3 && rm == 4;
    bool has_long = mod == 2 || (mod == 0 && (has_sib ? sib & 7 : rm) == 5);
    return 1 + has_sib + (has_long ? 4 : mod == 1);
}

// Capstone lacks many VEX and EVEX instructions. Their length follows from their form alone, and
// knowing it keeps the rest of the function in step. Returns 0 for any other instruction.
static size_t vector_instruction_size(const uint8_t *code, size_t size) {
    uint8_t bytes[7] = {0};
    memcpy(bytes, code, size < sizeof bytes ? size : sizeof bytes);
    size_t prefix = bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : bytes[0] == 0x62 ? 4 : 0;
    if (!prefix)
        return 0;
    unsigned map = prefix == 2 ? 1 : bytes[1] & 7, opcode = bytes[prefix];
    if (map == 1 && opcode == 0x77) // vzeroupper and vzeroall
        return prefix + 1;
    bool has_immediate =
        map == 3 || (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
                                  (opcode >= 0xc4 && opcode <= 0xc6)));
    return prefix + 1 + operand_size(bytes[prefix + 1], bytes[prefix + 2]) + has_immediate;
}

// Where the operands of a direct branch give its address; NULL for other instructions.
static const char *branch_target(xp_instruction_set set, const cs_insn *decoded) {
    const char *name = decoded->mnemonic, *operands = decoded->op_str;
    if (set == XP_ARM64) {
        bool branches = !strcmp(name, "b") || !strcmp(name, "bl") || !strncmp(name, "b.", 2) ||
                        !strncmp(name, "cb", 2) || !strcmp(name, "tbz") || !strcmp(name, "tbnz");
        return branches ? strrchr(operands, '#') : NULL;
    }
    const char *space = strrchr(name, ' '), *verb = space ? space + 1 : name; // after "bnd"
    bool branches = *verb == 'j' || !strncmp(verb, "call", 4) || !strncmp(verb, "loop", 4);
    return branches && !operands[strspn(operands, "0123456789abcdefx")] ? operands : NULL;
}

static xp_instruction describe(xp_disassembler *self) {
    const cs_insn *decoded = self->decoded;
    const char *operands = decoded->op_str, *target = branch_target(self->set, decoded);
    char *at = stpcpy(self->text, decoded->mnemonic);
    while (*operands && (at <= self->text + MNEMONIC_WIDTH || at[-1] != ' '))
        *at++ = ' ';
    stpcpy(at, operands);
    xp_instruction instruction = {.size = decoded->size, .text = self->text};
    if (target && *target) {
        instruction.target_at = at - self->text + (target - operands);
        instruction.target = strtoull(target + (*target == '#'), NULL, 0);
    }
    return instruction;
}

void xp_disassemble(xp_disassembler *self, const uint8_t *code, size_t size, uint64_t address,
                    xp_instruction *instruction) {
    size_t known = self->set == XP_ARM64    ? 4
                   : self->set == XP_X86_64 ? vector_instruction_size(code, size)
                                            : 0;
    size_t left = size;
    if (self->decode(self->handle, &code, &left, &address, self->decoded) &&
        (!known || known == self->decoded->size))
        *instruction = describe(self);
    else
        *instruction = (xp_instruction){.size = !known ? 1 : known < size ? known : size};
}
