// Only the stack pointer and the return address are worked out for every frame. Another register
// is looked for, in the frames already walked, when a rule refers to it.
#include "symbols/unwind.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/index.h"
#include "base/memory.h"
#include "symbols/unwind_rule.h"

enum { CACHE_SIZE = 1 << 14, DEEPEST = 1 << 13, LARGEST_FRAME = 1 << 26 };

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
    uint64_t offset;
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
    bool ran_out;
    frame frames[DEEPEST];
    uint64_t addresses[DEEPEST];
    cached_rule cache[CACHE_SIZE];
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

// NULL where there is no code.
static inline const xp_unwind_rule *rule_at(xp_unwinder *unwinder, uint64_t address) {
    const xp_unwind_input *input = unwinder->input;
    uint64_t offset;
    xp_dso *dso = input->resolve(input->context, address, &offset);
    if (dso->identity.kind == XP_DSO_UNKNOWN || dso->identity.kind == XP_DSO_DATA)
        return NULL;
    cached_rule *slot = &unwinder->cache[xp_hash_mix((uint64_t)dso->id << 40, offset) % CACHE_SIZE];
    if (slot->dso != dso || slot->offset != offset)
        *slot = (cached_rule){dso, offset, xp_dso_unwind_rule(dso, offset)};
    return slot->rule ? slot->rule : guessed_rule(unwinder);
}

static inline bool read_stack(xp_unwinder *unwinder, uint64_t address, uint64_t *value) {
    const xp_unwind_input *input = unwinder->input;
    uint64_t at = address - unwinder->frames[0].sp;
    if (at >= input->stack_size || input->stack_size - at < unwinder->arch->word) {
        unwinder->ran_out = at < LARGEST_FRAME;
        return false;
    }
    *value = input->is_32_bit ? xp_load32(input->stack + at) : xp_load64(input->stack + at);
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
// near the end of the stack, since the register may as well be in ordinary use.
static bool is_unmarked_start(xp_unwinder *unwinder, size_t depth) {
    uint64_t fp;
    return !unwinder->input->stack_filled &&
           search_register(unwinder, depth, unwinder->arch->fp, &fp) && !fp;
}

static xp_stack_end walk(xp_unwinder *unwinder, uint64_t address, uint64_t sp, size_t limit,
                         size_t *count) {
    for (size_t depth = 0; depth < limit; depth++) {
        const xp_unwind_rule *rule = rule_at(unwinder, address);
        // Rules from a damaged file could make frames out of no stack at all.
        if ((!rule && depth) || depth > unwinder->input->stack_size / 4 + 2)
            return XP_STACK_BROKEN;
        frame *current = &unwinder->frames[depth];
        *current = (frame){.rule = rule ? rule : guessed_rule(unwinder), .sp = sp};
        rule = current->rule;
        unwinder->addresses[(*count)++] = address;
        if (rule->outermost ||
            (rule == guessed_rule(unwinder) && is_unmarked_start(unwinder, depth)))
            return XP_STACK_WHOLE;

        if (!evaluate(unwinder, depth, rule->cfa, &current->cfa))
            return failure(unwinder);
        current->cfa += rule->cfa_addend;
        // Only a function that was interrupted can have no frame, and only a signal changes stacks.
        bool interrupted = !depth || unwinder->frames[depth - 1].rule->signal;
        if (!rule->signal && (current->cfa < sp || (current->cfa == sp && !interrupted)))
            return XP_STACK_BROKEN;
        if (!evaluate(unwinder, depth, rule->return_address, &address))
            return failure(unwinder);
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
    unwinder->ran_out = false;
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

bool xp_unwinder_has_link_register(const xp_unwinder *unwinder) {
    return unwinder->native == &arm64;
}

uint64_t xp_unwind_leaf_caller(xp_unwinder *unwinder, const xp_unwind_input *input, uint64_t leaf) {
    uint64_t link;
    if (!begin(unwinder, input) || unwinder->arch != &arm64 || !sampled(input, XP_ARM64_LR, &link))
        return 0;
    const xp_unwind_rule *rule = rule_at(unwinder, leaf);
    bool unsaved = rule && !rule->outermost && rule->return_address.kind == XP_EQUAL_TO &&
                   rule->return_address.base == XP_ARM64_LR;
    return unsaved ? link & arm64.address_mask : 0;
}
