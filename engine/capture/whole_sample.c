#include "capture/whole_sample.h"

#include <bpf/bpf.h>

#include "capture/captured_stack.h"
#include "perfdata/runtime_frame.h"

// Where to find the code at an address.
typedef struct code_lookup {
    const xp_code_map *map;
    const xp_code_range *last;
} code_lookup;

static xp_dso *resolve(void *context, uint64_t address, uint64_t *offset) {
    code_lookup *lookup = context;
    const xp_code_range *range = lookup->last;
    if (!range || address < range->start || address >= range->end)
        range = lookup->last = xp_code_map_find(lookup->map, address);
    *offset = range ? address + range->bias : 0;
    return range ? range->dso : NULL;
}

// How many entries of the chain that the kernel made come before its user's part.
static size_t kernel_entries(const xp_sample *sample) {
    size_t count = 0;
    while (count < sample->chain_count &&
           xp_load64(sample->chain + 8 * count) != (uint64_t)PERF_CONTEXT_USER)
        count++;
    return count;
}

// The sample's own copy of the top of its stack has to agree with the first piece.
static bool is_own_piece(const xp_captured_piece *piece, uint64_t sp,
                         const xp_unwind_input *input) {
    size_t shared = piece->size < input->stack_size ? piece->size : input->stack_size;
    return piece->sp == sp &&
           (piece->address != sp || memcmp(piece + 1, input->stack, shared) == 0);
}

// Returns the flags of all the pieces; 0 if they are another sample's.
static uint32_t add_pieces(xp_sample_rewriter *rewriter, const xp_stack_copy *copy,
                           xp_unwind_input *input) {
    uint64_t sp = xp_unwind_stack_pointer(rewriter->unwinder, input);
    uint32_t flags = 0;
    rewriter->pieces.count = 0;
    for (unsigned index = 0; copy; copy = copy->next, index++) {
        const xp_captured_piece *piece = (const void *)copy->bytes;
        if (!is_own_piece(piece, sp, input) || piece->index != index)
            return 0;
        flags |= piece->flags;
        if (!(piece->flags & XP_PIECE_FRAMES))
            *XP_APPEND(rewriter->pieces) =
                (xp_stack_piece){piece->address, piece->size, (const uint8_t *)(piece + 1)};
    }
    input->pieces = rewriter->pieces.items;
    input->piece_count = rewriter->pieces.count;
    input->stack_filled = flags & XP_PIECE_TRUNCATED;
    return flags;
}

// Tells the BPF program what it need not copy next time.
static void send_hint(xp_sample_rewriter *rewriter, const xp_captured_piece *piece, uint32_t flags,
                      xp_unwound stack) {
    enum { LARGE_FRAME = 16 << 10, MARGIN = 512 };
    xp_stack_hint_key key = {piece->sp >> XP_HINT_PAGE_BITS, piece->process};
    if (flags & XP_PIECE_HINTED && stack.end != XP_STACK_WHOLE)
        bpf_map_delete_elem(rewriter->hints, &key);
    bool may_gain = flags & XP_PIECE_UNSURE || rewriter->pieces.count > 1;
    if (flags & XP_PIECE_HINTED || stack.end != XP_STACK_WHOLE || !may_gain)
        return;
    xp_stack_shape shape = xp_unwound_shape(rewriter->unwinder, stack.count);
    xp_stack_hint hint = {.top = shape.top + MARGIN};
    if (shape.largest_end - shape.largest_start > LARGE_FRAME)
        hint = (xp_stack_hint){hint.top, shape.largest_start + MARGIN, shape.largest_end - MARGIN,
                               shape.largest_end - 8, shape.largest_last_word};
    if (shape.top && (hint.guard_at || flags & XP_PIECE_UNSURE))
        bpf_map_update_elem(rewriter->hints, &key, &hint, BPF_ANY);
}

// During an exec the registers are still those of a program that is gone, and the threads that the
// kernel runs for a process have registers that mean nothing.
static bool has_no_user_part(const xp_raw_sample *raw, const xp_sample *sample, xp_unwound stack) {
    bool in_kernel = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    if (!in_kernel || stack.count > 1)
        return false;
    return !raw->code || !stack.count ||
           (!sample->user_stack_size && !xp_code_map_find(raw->code, stack.addresses[0]));
}

static xp_chain_end unwind(xp_sample_rewriter *rewriter, const xp_raw_sample *raw,
                           const xp_sample *sample, xp_unwound *stack) {
    size_t user_at = kernel_entries(sample) + 1;
    bool has_user_chain = user_at < sample->chain_count;
    code_lookup lookup = {.map = raw->code};
    xp_unwind_input input = {
        .registers = sample->user_regs,
        .register_mask = raw->layout->fields.user_regs_mask,
        .is_32_bit = sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_32,
        .stack = sample->user_stack,
        .stack_size = sample->user_stack_size,
        .stack_filled = sample->user_stack_size == xp_load64(sample->user_stack - 8),
        .frame_chain = has_user_chain ? sample->chain + 8 * user_at : NULL,
        .frame_chain_count = has_user_chain ? sample->chain_count - user_at : 0,
        .resolve = resolve,
        .context = &lookup,
    };
    bool lost_copy = raw->lost_copy;
    uint32_t flags = 0;
    if (raw->copy && raw->copy->kind == XP_COPY_TWIN) {
        input.stack_filled = raw->copy->filled;
    } else if (raw->copy) {
        flags = add_pieces(rewriter, xp_pieces_of(raw), &input);
        lost_copy = !(flags & XP_PIECE_LAST) || flags & XP_PIECE_SKIMPED;
    }
    xp_generated_stack generated;
    if (raw->generated &&
        xp_generated_stack_open(&generated, raw->generated, sample->pid, raw->code, sample->time)) {
        input.generated_rule = xp_generated_rule;
        input.generated_context = &generated;
    }
    *stack = xp_unwind(rewriter->unwinder, &input, 0);
    if (flags && !lost_copy && rewriter->hints && raw->copy->kind == XP_COPY_PIECE)
        send_hint(rewriter, (const void *)raw->copy->bytes, flags, *stack);
    if (input.generated_rule) {
        if (!raw->code->has_jitdump)
            *stack =
                xp_name_generated_frames(&generated, &rewriter->mixed, rewriter->unwinder, *stack);
        xp_generated_stack_close(&generated);
    } else if (flags && raw->interpreted && stack->count) {
        *stack = xp_mix_stacks(&rewriter->mixed, rewriter->unwinder, *stack, raw->interpreted,
                               raw->code);
    }
    if (stack->end == XP_STACK_WHOLE)
        return XP_CHAIN_WHOLE;
    if (has_no_user_part(raw, sample, *stack)) {
        stack->count = 0;
        return XP_CHAIN_WHOLE;
    }
    if (stack->count >= XP_MOST_UNWOUND_FRAMES)
        return XP_CHAIN_TOO_DEEP;
    if (lost_copy)
        return XP_CHAIN_NOT_COPIED;
    return stack->end == XP_STACK_CUT ? XP_CHAIN_TOO_LARGE : XP_CHAIN_NOT_UNWOUND;
}

static void put_word(xp_output *out, uint64_t word) {
    xp_put(out, &word, sizeof word);
}

static void put_between(xp_output *out, const uint8_t *start, const uint8_t *end) {
    xp_put(out, start, end - start);
}

// The bytes that are left out of a sample.
typedef struct span {
    const uint8_t *start, *end;
} span;

static size_t words_of(uint64_t sample_type, uint64_t fields) {
    return __builtin_popcountll(sample_type & fields);
}

// The registers at the interrupt. They are asked for only to make a precise sample's consistent.
static span interrupt_registers(const xp_sample_layout *layout, const xp_sample *sample) {
    uint64_t type = layout->fields.sample_type;
    const uint8_t *end =
        sample->record + sample->size -
        8 * words_of(type, PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
                               PERF_SAMPLE_CODE_PAGE_SIZE);
    if (!(type & PERF_SAMPLE_REGS_INTR))
        return (span){end, end};
    return (span){(sample->intr_regs ? sample->intr_regs : end) - 8, end};
}

static span user_state(const xp_sample *sample) {
    uint64_t room = xp_load64(sample->user_stack - 8);
    const uint8_t *registers = sample->user_regs ? sample->user_regs : sample->user_stack - 8;
    return (span){registers - 8, sample->user_stack + room + (room ? 8 : 0)};
}

// Generated code has no name but the runtime's, so that frame becomes the sample's own address too.
static void name_sampled_address(const xp_raw_sample *raw, const xp_sample *sample,
                                 xp_unwound stack, char *written) {
    if (!stack.count || !xp_is_runtime_frame(stack.addresses[0]))
        return;
    uint64_t type = raw->layout->fields.sample_type;
    size_t at = sizeof(struct perf_event_header) + 8 * words_of(type, PERF_SAMPLE_IDENTIFIER);
    if (type & PERF_SAMPLE_IP && xp_is_anonymous_code(raw->code, sample->ip))
        memcpy(written + at, stack.addresses, sizeof *stack.addresses);
}

void xp_put_whole_sample(xp_sample_rewriter *rewriter, const xp_raw_sample *raw, xp_output *out) {
    if (!rewriter->unwinder)
        rewriter->unwinder = xp_unwinder_new(NULL);
    xp_sample sample = xp_decode_sample(raw->layout, raw->record);
    xp_unwound stack = {0};
    xp_chain_end end = sample.user_regs ? unwind(rewriter, raw, &sample, &stack) : XP_CHAIN_WHOLE;

    span user = user_state(&sample), interrupt = interrupt_registers(raw->layout, &sample);
    size_t in_kernel = kernel_entries(&sample);
    size_t others = sample.size - (user.end - user.start) - 8 * (sample.chain_count - in_kernel);
    size_t limit = (UINT16_MAX - others) / 8 - 1 - XP_CHAIN_ENDS;
    uint32_t wanted = raw->layout->given.max_frames;
    limit = wanted && wanted < limit ? wanted : limit;
    if (stack.count > limit) {
        stack.count = limit;
        end = XP_CHAIN_TOO_DEEP;
    }
    rewriter->totals.stacks += stack.count > 0;
    rewriter->totals.ends[end] += stack.count > 0;

    size_t start = out->size;
    put_between(out, raw->record, sample.chain - 8);
    put_word(out, in_kernel + (stack.count ? 1 + stack.count + end : 0));
    xp_put(out, sample.chain, 8 * in_kernel);
    if (stack.count) {
        put_word(out, PERF_CONTEXT_USER);
        xp_put(out, stack.addresses, 8 * stack.count);
        for (unsigned i = 0; i < end; i++)
            put_word(out, PERF_CONTEXT_USER);
    }
    put_between(out, sample.chain + 8 * (size_t)sample.chain_count, user.start);
    put_between(out, user.end, interrupt.start);
    put_between(out, interrupt.end, raw->record + sample.size);
    name_sampled_address(raw, &sample, stack, out->bytes + start);
    ((struct perf_event_header *)(out->bytes + start))->size = out->size - start;
}

void xp_sample_rewriter_deinit(xp_sample_rewriter *rewriter) {
    xp_unwinder_free(rewriter->unwinder);
    free(rewriter->pieces.items);
    free(rewriter->mixed.items);
    *rewriter = (xp_sample_rewriter){.hints = rewriter->hints, .totals = rewriter->totals};
}
