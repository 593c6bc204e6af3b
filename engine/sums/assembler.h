#pragma once
// Puts a BPF program together at run time: instructions, jumps to labels, and calls of the routines
// that routines.bpf.h has compiled. A zeroed assembler with its `routines` set is empty.

#include "capture/bpf.h"

typedef uint32_t xp_label;

typedef struct xp_assembler {
    const xp_bpf *routines;
    struct {
        struct bpf_insn *items;
        size_t count, capacity;
    } code;
    struct {
        size_t *items; // where each is
        size_t count, capacity;
    } labels;
    struct {
        struct xp_reference {
            size_t at;
            xp_label label;
            const char *routine; // or NULL, for a jump
        } * items;
        size_t count, capacity;
    } references;
} xp_assembler;

void xp_assembler_deinit(xp_assembler *out);

// `operation` is BPF_MOV, BPF_ADD and so on, on 64 bits.
void xp_emit_registers(xp_assembler *out, int operation, int into, int from);
void xp_emit_immediate(xp_assembler *out, int operation, int into, int32_t number);
void xp_emit_constant(xp_assembler *out, int into, int64_t number);
void xp_emit_map(xp_assembler *out, int into, int map);
// The address of the first value of an array.
void xp_emit_map_value(xp_assembler *out, int into, int map);
void xp_emit_load(xp_assembler *out, int into, int base, int offset, uint32_t bytes);
void xp_emit_store(xp_assembler *out, int base, int offset, int from);
void xp_emit_atomic_add(xp_assembler *out, int base, int offset, int from, uint32_t bytes);

xp_label xp_new_label(xp_assembler *out);
void xp_place_label(xp_assembler *out, xp_label label);
void xp_emit_jump(xp_assembler *out, xp_label label);
// `condition` is BPF_JEQ, BPF_JSLT and so on.
void xp_emit_jump_if(xp_assembler *out, int left, int condition, int32_t number, xp_label label);
void xp_emit_jump_if_register(xp_assembler *out, int left, int condition, int right,
                              xp_label label);
void xp_emit_helper(xp_assembler *out, enum bpf_func_id helper);
void xp_emit_routine(xp_assembler *out, const char *name);
void xp_emit_exit(xp_assembler *out);

// Before `routines` is loaded: has it load the stubs of those that the code calls.
void xp_assembler_want_routines(const xp_assembler *out);
// After it is loaded: appends them, and completes the jumps and calls.
xp_error *xp_assembler_link(xp_assembler *out);
