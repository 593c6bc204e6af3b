// Only the stack pointer and the return address are worked out for every frame. Another register
// is looked for, in the frames already walked, when a rule refers to it.
#include "symbols/unwind.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/memory.h"
#include "symbols/unwind_code.h"
#include "symbols/unwind_go.h"
#include "symbols/unwind_rule.h"

enum { CACHE_SIZE = 1 << 14, DEEPEST = XP_MOST_UNWOUND_FRAMES, LARGEST_FRAME = 1 << 26 };

// Stands for one frame whose function is not known, and shows as [unknown].
enum { NO_CODE = 1 };

typedef struct architecture {
    uint8_t word, sp, fp, register_count;
    uint8_t pc_bit, bits[XP_REGISTER_COUNT]; // where the kernel's mask has each DWARF register
    uint64_t address_mask;                   // leaves out arm64's pointer signatures
} architecture;

static const architecture x86_64 = {
    8, 7, 6, 16, 8, {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23}, UINT64_MAX};
static const architecture x86_32 = {4, 4, 5, 8, 8, {0, 2, 3, 1, 7, 6, 4, 5}, UINT32_MAX};
// clang-format off
static const architecture arm64 = {
    8, XP_ARM64_SP, XP_ARM64_FP, 32, 32,
    {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
     16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
    (1ULL << 48) - 1};
// clang-format on

typedef struct cached_rule {
    const xp_dso *dso;
    uint64_t key; // twice the offset, plus one for a caller
    const xp_unwind_rule *rule;
} cached_rule;

typedef struct frame {
    const xp_unwind_rule *rule;
    uint64_t sp, cfa;
    uint64_t fp; // kept once found, or a run of frames that share it would each search for it
    bool has_fp;
} frame;

struct xp_unwinder {
    const architecture *native, *compatible;
    xp_unwind_rule by_frame_pointer[2]; // for code with no CFI: native, then compatible

    const architecture *arch;
    const xp_unwind_input *input;
    xp_stack_piece piece; // the one that was read last
    uint64_t copied;      // bytes, in all pieces
    bool ran_out, followed_chain;
    size_t ruled;  // how many of `frames` have their rule
    size_t walked; // how many of `frames` have their CFA
    frame frames[DEEPEST];
    uint64_t addresses[DEEPEST];
    cached_rule cache[CACHE_SIZE];
    xp_map switch_callers; // the answers of xp_go_switch_caller
    xp_map frame_pointers; // and of xp_infer_frame_pointer
};

static xp_unwind_rule frame_pointer_rule(const architecture *arch) {
    xp_unwind_rule rule = {.cfa = {2 * arch->word, XP_EQUAL_TO, arch->fp},
                           .return_address = {-arch->word, XP_SAVED_AT, XP_CFA}};
    rule.registers[arch->fp] = (xp_value_rule){-2 * arch->word, XP_SAVED_AT, XP_CFA};
    return rule;
}

xp_unwinder *xp_unwinder_new(const char *arch) {
    struct utsname system;
    if (!arch && uname(&system) == 0)
        arch = system.machine;
    bool is_arm64 = arch && strcmp(arch, "aarch64") == 0;
    if (!is_arm64 && (!arch || strcmp(arch, "x86_64") != 0))
        return NULL;
    xp_unwinder *unwinder = xp_alloc(1, sizeof *unwinder);
    unwinder->native = is_arm64 ? &arm64 : &x86_64;
    unwinder->compatible = is_arm64 ? NULL : &x86_32;
    unwinder->by_frame_pointer[0] = frame_pointer_rule(unwinder->native);
    unwinder->by_frame_pointer[1] = frame_pointer_rule(&x86_32);
    return unwinder;
}

void xp_unwinder_free(xp_unwinder *unwinder) {
    if (unwinder) {
        xp_map_deinit(&unwinder->switch_callers);
        xp_map_deinit(&unwinder->frame_pointers);
    }
    free(unwinder);
}

static bool sampled(const xp_unwind_input *input, unsigned bit, uint64_t *value) {
    if (!input->registers || !(input->register_mask >> bit & 1))
        return false;
    unsigned index = __builtin_popcountll(input->register_mask & ((1ULL << bit) - 1));
    *value = xp_load64((const uint8_t *)input->registers + 8 * index);
    return true;
}

static const xp_unwind_rule *guessed_rule(const xp_unwinder *unwinder) {
    return &unwinder->by_frame_pointer[unwinder->input->is_32_bit];
}

static const xp_unwind_rule dead_end = {.cfa = {0, XP_LOST, XP_NATIVE_SP}};

// NULL where there is no code.
static inline const xp_unwind_rule *rule_at(xp_unwinder *unwinder, uint64_t address,
                                            bool is_caller) {
    const xp_unwind_input *input = unwinder->input;
    uint64_t offset;
    xp_dso *dso = input->resolve(input->context, address, &offset);
    if (!dso || dso->identity.kind == XP_DSO_UNKNOWN || dso->identity.kind == XP_DSO_DATA)
        return NULL;
    if (input->generated_rule && dso->identity.kind == XP_DSO_ANONYMOUS) {
        const xp_unwind_rule *rule =
            input->generated_rule(input->generated_context, address, is_caller);
        return rule ? rule : &dead_end;
    }
    uint64_t key = 2 * offset + is_caller;
    cached_rule *slot = &unwinder->cache[xp_hash_mix((uint64_t)dso->id << 40, key) % CACHE_SIZE];
    if (slot->dso != dso || slot->key != key)
        *slot = (cached_rule){dso, key, xp_dso_unwind_rule(dso, offset, is_caller)};
    return slot->rule ? slot->rule : guessed_rule(unwinder);
}

static inline bool holds_word(const xp_unwinder *unwinder, xp_stack_piece piece, uint64_t address) {
    uint64_t at = address - piece.address;
    return at < piece.size && piece.size - at >= unwinder->arch->word;
}

static xp_stack_piece top_piece(const xp_unwinder *unwinder) {
    const xp_unwind_input *input = unwinder->input;
    return (xp_stack_piece){unwinder->frames[0].sp, input->stack_size, input->stack};
}

static bool find_piece(xp_unwinder *unwinder, uint64_t address) {
    const xp_unwind_input *input = unwinder->input;
    for (size_t i = 0; i <= input->piece_count; i++) {
        xp_stack_piece piece = i < input->piece_count ? input->pieces[i] : top_piece(unwinder);
        if (holds_word(unwinder, piece, address)) {
            unwinder->piece = piece;
            return true;
        }
    }
    unwinder->ran_out = address - unwinder->frames[0].sp < LARGEST_FRAME;
    return false;
}

static inline bool read_stack(xp_unwinder *unwinder, uint64_t address, uint64_t *value) {
    if (!holds_word(unwinder, unwinder->piece, address) && !find_piece(unwinder, address))
        return false;
    const uint8_t *word = unwinder->piece.bytes + (address - unwinder->piece.address);
    *value = unwinder->input->is_32_bit ? xp_load32(word) : xp_load64(word);
    return true;
}

static bool search_register(xp_unwinder *unwinder, size_t depth, unsigned number, uint64_t *value);

// The value that a rule of the frame at `depth` starts from, plus its offset.
static inline bool sum_of(xp_unwinder *unwinder, size_t depth, xp_value_rule rule, uint64_t *sum) {
    frame *in = &unwinder->frames[depth];
    if (rule.base == XP_CFA)
        *sum = in->cfa;
    else if (rule.base == unwinder->arch->sp)
        *sum = in->sp;
    else if (!search_register(unwinder, depth, rule.base, sum))
        return false;
    else if (rule.base == unwinder->arch->fp)
        in->fp = *sum, in->has_fp = true;
    *sum += rule.offset;
    return rule.kind != XP_LOST;
}

static inline bool evaluate(xp_unwinder *unwinder, size_t depth, xp_value_rule rule,
                            uint64_t *value) {
    return sum_of(unwinder, depth, rule, value) &&
           (rule.kind != XP_SAVED_AT || read_stack(unwinder, *value, value));
}

// A register as it was in the frame at `depth`: the nearest callee that saved it knows.
static bool search_register(xp_unwinder *unwinder, size_t depth, unsigned number, uint64_t *value) {
    const architecture *arch = unwinder->arch;
    if (number >= arch->register_count)
        return false;
    for (;; depth--) {
        if (number == arch->fp && unwinder->frames[depth].has_fp) {
            *value = unwinder->frames[depth].fp;
            return true;
        }
        if (!depth)
            return sampled(unwinder->input, arch->bits[number], value);
        xp_value_rule rule = unwinder->frames[depth - 1].rule->registers[number];
        if (rule.kind == XP_UNCHANGED)
            continue;
        if (!sum_of(unwinder, depth - 1, rule, value))
            return false;
        // In an epilogue, CFI still points at slots that have been popped back into registers.
        if (rule.kind != XP_SAVED_AT || *value >= unwinder->frames[depth - 1].sp)
            return rule.kind != XP_SAVED_AT || read_stack(unwinder, *value, value);
    }
}

static xp_stack_end failure(const xp_unwinder *unwinder) {
    return unwinder->ran_out && unwinder->input->stack_filled ? XP_STACK_CUT : XP_STACK_BROKEN;
}

// Code with no CFI marks the outermost frame by a frame pointer of zero. That is believed only
// near the end of the stack, since the register may as well be in ordinary use. On x86-64 such code
// is known by its instructions instead.
static bool is_unmarked_start(xp_unwinder *unwinder, size_t depth) {
    uint64_t fp;
    return unwinder->arch != &x86_64 && !unwinder->input->stack_filled &&
           search_register(unwinder, depth, unwinder->arch->fp, &fp) && !fp;
}

// Whether a frame's frame pointer leads to a record of its caller's and of its return address.
static bool keeps_frame_pointer(const xp_unwinder *unwinder, const xp_unwind_rule *rule) {
    const architecture *arch = unwinder->arch;
    xp_value_rule saved = rule->registers[arch->fp];
    if (arch != &arm64)
        return rule->cfa.base == arch->fp || rule->has_frame_record;
    return !rule->signal && saved.kind == XP_SAVED_AT && rule->return_address.kind == XP_SAVED_AT &&
           rule->return_address.offset == saved.offset + arch->word;
}

// The index in the kernel's chain of the return address in the record at `wanted`; 0 if the kernel
// is not known to have come by that record.
static size_t chain_index_of(xp_unwinder *unwinder, uint64_t wanted) {
    const xp_unwind_input *input = unwinder->input;
    const architecture *arch = unwinder->arch;
    const frame *leaf = &unwinder->frames[0];
    uint64_t fp, word;
    if (input->frame_chain_count < 2 || !sampled(input, arch->bits[arch->fp], &fp))
        return 0;
    // For a probe at a function's entry, x86 kernels add the return address on top of the stack.
    bool has_extra = arch != &arm64 && leaf->cfa == leaf->sp + arch->word &&
                     read_stack(unwinder, leaf->sp, &word) &&
                     word == xp_load64(input->frame_chain + 8);
    for (size_t index = 1 + has_extra; index < input->frame_chain_count; index++) {
        if (fp == wanted)
            return index;
        if (!read_stack(unwinder, fp + arch->word, &word) ||
            (word & arch->address_mask) != xp_load64(input->frame_chain + 8 * index) ||
            !read_stack(unwinder, fp, &fp))
            return 0;
    }
    return 0;
}

// An address in the function that the call before a return address went to. For a call through a
// pointer it is NO_CODE.
static uint64_t callee_before(const xp_unwinder *unwinder, uint64_t return_address) {
    const xp_unwind_input *input = unwinder->input;
    uint64_t offset;
    xp_dso *dso = input->resolve(input->context, return_address - 1, &offset);
    uint64_t callee = dso ? xp_go_callee_at(dso, offset) : 0;
    return callee ? return_address - 1 - offset + callee : NO_CODE;
}

// Goes on from the frame at `depth`, whose return address is not in the copies.
static xp_stack_end follow_frame_chain(xp_unwinder *unwinder, size_t depth, size_t limit,
                                       size_t *count) {
    const xp_unwind_input *input = unwinder->input;
    const xp_unwind_rule *rule = unwinder->frames[depth].rule;
    xp_stack_end short_end = failure(unwinder);
    uint64_t fp;
    if (!keeps_frame_pointer(unwinder, rule) ||
        !search_register(unwinder, depth, unwinder->arch->fp, &fp))
        return short_end;
    size_t index = chain_index_of(unwinder, fp);
    unwinder->followed_chain = true;
    for (; index && index < input->frame_chain_count && *count < limit; index++) {
        uint64_t address = xp_load64(input->frame_chain + 8 * index) - 1;
        if (!(rule = rule_at(unwinder, address, true)))
            break;
        unwinder->addresses[(*count)++] = address + rule->planted;
        if (rule->outermost)
            return XP_STACK_WHOLE;
        // A few of Go's functions call on with no frame, so the chain lacks the one that called
        // them.
        bool hides_caller = rule->is_go && !rule->has_frame_record;
        if (hides_caller && index + 1 < input->frame_chain_count && *count < limit)
            unwinder->addresses[(*count)++] =
                callee_before(unwinder, xp_load64(input->frame_chain + 8 * index + 8));
        else if (!keeps_frame_pointer(unwinder, rule))
            break;
    }
    return short_end;
}

// Before Go 1.21, a function that moved to another stack left no frame on the goroutine's. Its
// return address lies there, just below its caller's frame.
static bool find_skipped_caller(xp_unwinder *unwinder, frame *current, uint64_t *address) {
    enum { LARGEST_CALLER = 4096 };
    for (uint64_t slot = current->cfa - LARGEST_CALLER; slot < current->cfa - 16; slot += 8) {
        const xp_unwind_rule *rule =
            read_stack(unwinder, slot, address) ? rule_at(unwinder, *address - 1, true) : NULL;
        if (rule && rule->calls_switch && slot + 8 + rule->cfa.offset == current->cfa) {
            current->cfa = slot + 8;
            return true;
        }
    }
    return false;
}

// Without the goroutine's stack, the kernel's chain has all but that one caller. Which it was is
// often plain from the function that was switched to.
static xp_stack_end pass_lost_caller(xp_unwinder *unwinder, size_t depth, size_t limit,
                                     size_t *count) {
    const xp_unwind_input *input = unwinder->input;
    if (!depth || *count == limit)
        return XP_STACK_BROKEN;
    uint64_t address = unwinder->addresses[depth], offset, callee_offset;
    xp_dso *dso = input->resolve(input->context, address, &offset);
    xp_dso *callee = input->resolve(input->context, unwinder->addresses[depth - 1], &callee_offset);
    callee_offset = callee == dso ? callee_offset : 0;
    uint64_t key = xp_hash_mix(xp_hash_mix(xp_hash_mix(0, dso->id), offset), callee_offset);
    if (!xp_map_find(&unwinder->switch_callers, key))
        xp_map_ensure(&unwinder->switch_callers, key)->number =
            xp_go_switch_caller(dso, offset, callee_offset);
    uint64_t caller = xp_map_find(&unwinder->switch_callers, key)->number;
    unwinder->addresses[(*count)++] = caller ? address - offset + caller : NO_CODE;
    return follow_frame_chain(unwinder, depth, limit, count);
}

// Sets the CFA of the frame at `depth`. False if that makes no sense.
static bool find_cfa(xp_unwinder *unwinder, size_t depth, bool interrupted) {
    frame *current = &unwinder->frames[depth];
    const xp_unwind_rule *rule = current->rule;
    xp_value_rule cfa = rule->cfa;
    // On arm64 a frame's record may lie anywhere in it, so a guess does not give the caller's sp.
    if (unwinder->arch == &arm64 && depth && current[-1].rule == guessed_rule(unwinder) &&
        keeps_frame_pointer(unwinder, rule))
        cfa = (xp_value_rule){-rule->registers[XP_ARM64_FP].offset, XP_EQUAL_TO, XP_ARM64_FP};
    if (!evaluate(unwinder, depth, cfa, &current->cfa))
        return false;
    current->cfa += rule->cfa_addend;
    // Only a function that was interrupted can have no frame, and few change stacks.
    return current->cfa > current->sp || (current->cfa == current->sp && interrupted) ||
           rule->signal || rule->changes_stack;
}

// /proc shows only the stack pointer and the address of a blocked thread, and the other registers
// are then 0. A function's own instructions tell where it has put its frame pointer.
static void recover_frame_pointer(xp_unwinder *unwinder, size_t depth, uint64_t next_instruction) {
    const xp_unwind_input *input = unwinder->input;
    frame *current = &unwinder->frames[depth];
    uint64_t fp, offset;
    if (!search_register(unwinder, depth, x86_64.fp, &fp) || fp)
        return;
    xp_dso *dso = input->resolve(input->context, next_instruction, &offset);
    if (!dso)
        return;
    uint64_t key = xp_hash_mix(xp_hash_mix(0, dso->id), offset);
    if (!xp_map_find(&unwinder->frame_pointers, key))
        xp_map_ensure(&unwinder->frame_pointers, key)->number = xp_infer_frame_pointer(dso, offset);
    int32_t distance = (int32_t)xp_map_find(&unwinder->frame_pointers, key)->number;
    current->fp = distance < 0 ? 0 : current->sp + distance;
    current->has_fp = true;
}

// Generated code may bend the conventions that an inferred rule relies on.
static bool is_refuted(xp_unwinder *unwinder, size_t depth, bool interrupted) {
    const xp_unwind_rule *rule = unwinder->frames[depth].rule;
    uint64_t address;
    return !find_cfa(unwinder, depth, interrupted) ||
           (evaluate(unwinder, depth, rule->return_address, &address) &&
            !rule_at(unwinder, address - 1, true));
}

static bool is_new_thread(xp_unwinder *unwinder, size_t depth) {
    enum { RAX = 0 };
    uint64_t result;
    return search_register(unwinder, depth, RAX, &result) && !result;
}

static xp_stack_end walk(xp_unwinder *unwinder, uint64_t address, uint64_t sp, size_t limit,
                         size_t *count) {
    for (size_t depth = 0; depth < limit; depth++) {
        bool interrupted = !depth || unwinder->frames[depth - 1].rule->signal;
        const xp_unwind_rule *rule = rule_at(unwinder, address, !interrupted);
        // Rules from a damaged file could make frames out of no stack at all.
        if ((!rule && depth) || depth > unwinder->copied / 4 + 2)
            return XP_STACK_BROKEN;
        frame *current = &unwinder->frames[depth];
        *current = (frame){.rule = rule ? rule : guessed_rule(unwinder), .sp = sp};
        if (current->rule->follows_clone && is_new_thread(unwinder, depth)) {
            unwinder->addresses[(*count)++] = address;
            return XP_STACK_WHOLE;
        }
        if (current->rule->inferred && !current->rule->outermost &&
            is_refuted(unwinder, depth, interrupted))
            current->rule = guessed_rule(unwinder);
        rule = current->rule;
        unwinder->ruled = depth + 1;
        unwinder->addresses[(*count)++] = address + rule->planted;
        if (rule->outermost ||
            (rule == guessed_rule(unwinder) && is_unmarked_start(unwinder, depth)))
            return XP_STACK_WHOLE;

        bool has_cfa = find_cfa(unwinder, depth, interrupted);
        if (!has_cfa && unwinder->arch == &x86_64 && rule->cfa.base == x86_64.fp) {
            recover_frame_pointer(unwinder, depth, address + !interrupted);
            has_cfa = find_cfa(unwinder, depth, interrupted);
        }
        if (!has_cfa)
            return failure(unwinder);
        unwinder->walked = depth + 1;
        if (rule->skips_caller && !find_skipped_caller(unwinder, current, &address))
            return pass_lost_caller(unwinder, depth, limit, count);
        if (!evaluate(unwinder, depth, rule->return_address, &address))
            return follow_frame_chain(unwinder, depth, limit, count);
        if (!address)
            return rule == guessed_rule(unwinder) ? XP_STACK_BROKEN : XP_STACK_WHOLE;
        address = (address & unwinder->arch->address_mask) - !rule->signal;
        sp = current->cfa;
    }
    return limit == DEEPEST ? XP_STACK_CUT : XP_STACK_WHOLE;
}

static bool begin(xp_unwinder *unwinder, const xp_unwind_input *input) {
    unwinder->arch = input->is_32_bit ? unwinder->compatible : unwinder->native;
    unwinder->input = input;
    unwinder->ran_out = unwinder->followed_chain = false;
    unwinder->piece.size = unwinder->walked = unwinder->ruled = 0;
    unwinder->copied = input->stack_size;
    for (size_t i = 0; i < input->piece_count; i++)
        unwinder->copied += input->pieces[i].size;
    return unwinder->arch;
}

xp_unwound xp_unwind(xp_unwinder *unwinder, const xp_unwind_input *input, size_t limit) {
    xp_unwound stack = {unwinder->addresses, 0, XP_STACK_BROKEN};
    uint64_t pc, sp;
    if (begin(unwinder, input) && sampled(input, unwinder->arch->pc_bit, &pc) &&
        sampled(input, unwinder->arch->bits[unwinder->arch->sp], &sp))
        stack.end =
            walk(unwinder, pc, sp, limit && limit < DEEPEST ? limit : DEEPEST, &stack.count);
    return stack;
}

bool xp_unwound_frame_holds(const xp_unwinder *unwinder, size_t index, uint64_t address) {
    return index < unwinder->walked && address >= unwinder->frames[index].sp &&
           address < unwinder->frames[index].cfa;
}

uint64_t xp_unwound_frame_end(const xp_unwinder *unwinder, size_t index) {
    return index < unwinder->walked ? unwinder->frames[index].cfa : 0;
}

const xp_unwind_rule *xp_unwound_rule(const xp_unwinder *unwinder, size_t index) {
    return index < unwinder->ruled ? unwinder->frames[index].rule : NULL;
}

bool xp_unwound_value(xp_unwinder *unwinder, size_t index, xp_value_rule rule, uint64_t *value) {
    return evaluate(unwinder, index, rule, value);
}

xp_stack_shape xp_unwound_shape(xp_unwinder *unwinder, size_t count) {
    xp_stack_shape shape = {0};
    if (unwinder->followed_chain)
        return shape;
    for (const frame *each = unwinder->frames; each + 1 < unwinder->frames + count; each++) {
        if (each->cfa - each->sp > LARGEST_FRAME || each->rule->changes_stack)
            return (xp_stack_shape){0};
        if (each->cfa - each->sp > shape.largest_end - shape.largest_start) {
            shape.largest_start = each->sp;
            shape.largest_end = each->cfa;
        }
    }
    shape.top = unwinder->frames[count - 1].sp;
    read_stack(unwinder, shape.largest_end - 8, &shape.largest_last_word);
    return shape;
}

uint64_t xp_unwind_stack_pointer(xp_unwinder *unwinder, const xp_unwind_input *input) {
    uint64_t sp = 0;
    if (begin(unwinder, input))
        sampled(input, unwinder->arch->bits[unwinder->arch->sp], &sp);
    return sp;
}

bool xp_unwinder_has_link_register(const xp_unwinder *unwinder) {
    return unwinder->native == &arm64;
}

uint64_t xp_unwind_leaf_caller(xp_unwinder *unwinder, const xp_unwind_input *input, uint64_t leaf) {
    uint64_t link;
    if (!begin(unwinder, input) || unwinder->arch != &arm64 || !sampled(input, XP_ARM64_LR, &link))
        return 0;
    const xp_unwind_rule *rule = rule_at(unwinder, leaf, false);
    bool unsaved = rule && !rule->outermost && rule->return_address.kind == XP_EQUAL_TO &&
                   rule->return_address.base == XP_ARM64_LR;
    return unsaved ? link & arm64.address_mask : 0;
}
