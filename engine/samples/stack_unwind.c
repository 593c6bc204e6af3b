#include "samples/stack_unwind.h"

#include "base/cursor.h"

typedef struct lookup {
    xp_resolver *resolver;
    const xp_sample *sample;
} lookup;

static xp_dso *resolve(void *context, uint64_t address, uint64_t *offset) {
    const lookup *in = context;
    const xp_extent *extent =
        xp_resolve_extent(in->resolver, in->sample->thread->space, address, in->sample->moment);
    xp_place place = {extent->dso, address + extent->bias};
    if (place.dso->identity.kind == XP_DSO_ANONYMOUS)
        place = xp_place_generated(in->resolver, in->sample, place.dso, address, &(xp_validity){0});
    *offset = place.offset;
    return place.dso;
}

static xp_unwind_input input_of(lookup *in) {
    const xp_sample *sample = in->sample;
    // The room that the kernel had for the dump is the word before it.
    bool filled =
        sample->user_stack && sample->user_stack_size == xp_load64(sample->user_stack - 8);
    return (xp_unwind_input){.registers = sample->user_regs,
                             .register_mask =
                                 in->resolver->recording->events[sample->event].user_regs_mask,
                             .is_32_bit = sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_32,
                             .stack = sample->user_stack,
                             .stack_size = sample->user_stack_size,
                             .stack_filled = filled,
                             .resolve = resolve,
                             .context = in};
}

xp_unwound xp_unwind_sample(xp_unwinder *unwinder, xp_resolver *resolver, const xp_sample *sample) {
    lookup in = {resolver, sample};
    xp_unwind_input input = input_of(&in);
    // Each frame says where the next is, so the walk itself would wait for one line after another.
    enum { LINE = 64, USUAL_DEPTH = 3072 };
    for (size_t at = 0; at < input.stack_size && at < USUAL_DEPTH; at += LINE)
        __builtin_prefetch((const char *)input.stack + at);
    return xp_unwind(unwinder, &input, resolver->max_stack);
}

uint64_t xp_sample_leaf_caller(xp_unwinder *unwinder, xp_resolver *resolver,
                               const xp_sample *sample, uint64_t leaf) {
    lookup in = {resolver, sample};
    xp_unwind_input input = input_of(&in);
    return xp_unwind_leaf_caller(unwinder, &input, leaf);
}
