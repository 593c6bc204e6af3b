// Encodes BPF instructions, and links them with compiled routines.
#include "sums/assembler.h"

#include <string.h>

#include "base/memory.h"

void xp_assembler_deinit(xp_assembler *out) {
    free(out->code.items);
    free(out->labels.items);
    free(out->references.items);
}

static void emit(xp_assembler *out, int code, int destination, int source, int offset,
                 int32_t number) {
    *XP_APPEND(out->code) = (struct bpf_insn){.code = code,
                                              .dst_reg = destination,
                                              .src_reg = source,
                                              .off = (int16_t)offset,
                                              .imm = number};
}

void xp_emit_registers(xp_assembler *out, int operation, int into, int from) {
    emit(out, BPF_ALU64 | operation | BPF_X, into, from, 0, 0);
}

void xp_emit_immediate(xp_assembler *out, int operation, int into, int32_t number) {
    emit(out, BPF_ALU64 | operation | BPF_K, into, 0, 0, number);
}

static void emit_wide(xp_assembler *out, int into, int kind, uint64_t number) {
    emit(out, BPF_LD | BPF_DW, into, kind, 0, (int32_t)number);
    emit(out, 0, 0, 0, 0, (int32_t)(number >> 32));
}

void xp_emit_constant(xp_assembler *out, int into, int64_t number) {
    if (number == (int32_t)number)
        xp_emit_immediate(out, BPF_MOV, into, (int32_t)number);
    else
        emit_wide(out, into, 0, number);
}

void xp_emit_map(xp_assembler *out, int into, int map) {
    emit_wide(out, into, BPF_PSEUDO_MAP_FD, (uint32_t)map);
}

void xp_emit_map_value(xp_assembler *out, int into, int map) {
    emit_wide(out, into, BPF_PSEUDO_MAP_VALUE, (uint32_t)map);
}

static int width_of(uint32_t bytes) {
    return bytes == 1 ? BPF_B : bytes == 2 ? BPF_H : bytes == 4 ? BPF_W : BPF_DW;
}

void xp_emit_load(xp_assembler *out, int into, int base, int offset, uint32_t bytes) {
    emit(out, BPF_LDX | BPF_MEM | width_of(bytes), into, base, offset, 0);
}

void xp_emit_store(xp_assembler *out, int base, int offset, int from) {
    emit(out, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

void xp_emit_atomic_add(xp_assembler *out, int base, int offset, int from, uint32_t bytes) {
    emit(out, BPF_STX | BPF_ATOMIC | width_of(bytes), base, from, offset, BPF_ADD);
}

xp_label xp_new_label(xp_assembler *out) {
    *XP_APPEND(out->labels) = 0;
    return out->labels.count - 1;
}

void xp_place_label(xp_assembler *out, xp_label label) {
    out->labels.items[label] = out->code.count;
}

static void refer_to(xp_assembler *out, xp_label label, const char *routine) {
    *XP_APPEND(out->references) = (struct xp_reference){out->code.count, label, routine};
}

void xp_emit_jump(xp_assembler *out, xp_label label) {
    xp_emit_jump_if(out, 0, BPF_JA, 0, label);
}

void xp_emit_jump_if(xp_assembler *out, int left, int condition, int32_t number, xp_label label) {
    refer_to(out, label, NULL);
    emit(out, BPF_JMP | condition | BPF_K, left, 0, 0, number);
}

void xp_emit_jump_if_register(xp_assembler *out, int left, int condition, int right,
                              xp_label label) {
    refer_to(out, label, NULL);
    emit(out, BPF_JMP | condition | BPF_X, left, right, 0, 0);
}

void xp_emit_helper(xp_assembler *out, enum bpf_func_id helper) {
    emit(out, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void xp_emit_routine(xp_assembler *out, const char *name) {
    refer_to(out, 0, name);
    emit(out, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
}

void xp_emit_exit(xp_assembler *out) {
    emit(out, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static struct bpf_program *stub_of(const xp_assembler *out, const char *routine) {
    XP_AUTOFREE char *name = xp_format("stub_%s", routine);
    return xp_bpf_program(out->routines, name);
}

void xp_assembler_want_routines(const xp_assembler *out) {
    for (size_t i = 0; i < out->references.count; i++)
        if (out->references.items[i].routine)
            bpf_program__set_autoload(stub_of(out, out->references.items[i].routine), true);
}

// libbpf has put the routine after its stub, and after that all that it calls. Returns its place.
static size_t append_routine(xp_assembler *out, const char *routine) {
    const struct bpf_program *stub = stub_of(out, routine);
    const struct bpf_insn *code = bpf_program__insns(stub);
    size_t call = 0, start = out->code.count;
    while (code[call].code != (BPF_JMP | BPF_CALL))
        call++;
    for (size_t i = call + 1 + code[call].imm; i < bpf_program__insn_cnt(stub); i++)
        *XP_APPEND(out->code) = code[i];
    return start;
}

static size_t place_of_routine(xp_assembler *out, const struct xp_reference *call) {
    for (const struct xp_reference *earlier = out->references.items; earlier < call; earlier++)
        if (earlier->routine && strcmp(earlier->routine, call->routine) == 0)
            return earlier->at + 1 + out->code.items[earlier->at].imm;
    return append_routine(out, call->routine);
}

xp_error *xp_assembler_link(xp_assembler *out) {
    if (out->code.count > INT16_MAX)
        return xp_error_new("the declarations are too long for one BPF program");
    for (size_t i = 0; i < out->references.count; i++) {
        const struct xp_reference *reference = &out->references.items[i];
        size_t next = reference->at + 1;
        if (reference->routine) {
            size_t place = place_of_routine(out, reference);
            out->code.items[reference->at].imm = (int32_t)(place - next);
        } else {
            out->code.items[reference->at].off =
                (int16_t)(out->labels.items[reference->label] - next);
        }
    }
    return NULL;
}
