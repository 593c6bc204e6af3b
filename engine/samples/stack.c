#include "samples/stack.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "perfdata/chain_end.h"
#include "perfdata/runtime_frame.h"
#include "samples/stack_unwind.h"

enum { MAX_FRAMES = 1 << 14 };

typedef xp_stack_verdict verdict;

typedef struct xp_stack_builder {
    xp_validity validity;
    verdict verdict;
    uint32_t limit;
    xp_unwinder *unwinder; // NULL where the architecture has none
    bool has_link_register;
    xp_stack *stack;                // with room for MAX_FRAMES
    uint64_t addresses[MAX_FRAMES]; // of its frames, at run time
} builder;

static builder *builder_of(xp_resolver *resolver) {
    if (!resolver->builder) {
        builder *made = resolver->builder = xp_alloc(1, sizeof *made);
        made->stack = xp_alloc(1, sizeof(xp_stack) + MAX_FRAMES * sizeof(uint32_t));
        uint32_t wanted = resolver->max_stack;
        made->limit = wanted && wanted < MAX_FRAMES ? wanted : MAX_FRAMES;
        const xp_recording *recording = resolver->recording;
        made->unwinder = recording->swapped ? NULL : xp_unwinder_new(recording->arch);
        made->has_link_register = made->unwinder && xp_unwinder_has_link_register(made->unwinder);
    }
    return resolver->builder;
}

void xp_stack_builder_free(builder *self) {
    if (!self)
        return;
    xp_unwinder_free(self->unwinder);
    free(self->stack);
    free(self);
}

static inline void push_address(xp_resolver *resolver, const xp_sample *sample, unsigned mode,
                                uint64_t address) {
    builder *self = resolver->builder;
    if (self->stack->count == self->limit)
        return;
    self->addresses[self->stack->count] = address;
    self->stack->locations[self->stack->count++] =
        xp_location_at(resolver, xp_place_of(resolver, sample, mode, address, &self->validity));
}

static unsigned mode_of_context(uint64_t marker) {
    return marker == (uint64_t)PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL
           : marker == (uint64_t)PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER
           : marker == (uint64_t)PERF_CONTEXT_HV   ? PERF_RECORD_MISC_HYPERVISOR
                                                   : PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

static bool is_code(xp_resolver *resolver, const xp_sample *sample, uint64_t address) {
    const xp_dso *dso =
        xp_resolve_extent(resolver, sample->thread->space, address, sample->moment)->dso;
    return dso->identity.kind != XP_DSO_UNKNOWN && dso->identity.kind != XP_DSO_DATA;
}

// Follows the innermost user frame of a chain, and judges by its caller whether the chain is real.
static void after_user_leaf(xp_resolver *resolver, const xp_sample *sample, size_t index) {
    builder *self = resolver->builder;
    uint64_t leaf = xp_load64(sample->chain + 8 * index);
    uint64_t next = index + 1 < sample->chain_count ? xp_load64(sample->chain + 8 * index + 8) : 0;
    uint64_t caller =
        self->has_link_register ? xp_sample_leaf_caller(self->unwinder, resolver, sample, leaf) : 0;
    if (caller && caller != next)
        push_address(resolver, sample, PERF_RECORD_MISC_USER, caller);
    bool goes_on = next && is_code(resolver, sample, next);
    self->verdict = (verdict){goes_on ? XP_STACK_SOUND : XP_STACK_NO_FRAME_POINTERS, true};
}

static uint32_t frame_limit(const xp_recorded_event *event) {
    const struct perf_event_attr *attr = (const void *)event->attr.bytes;
    return attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
}

static void push_chain(xp_resolver *resolver, const xp_sample *sample, bool kernel_only) {
    verdict *found = &resolver->builder->verdict;
    uint32_t limit = frame_limit(&resolver->recording->events[sample->event]);
    bool unwound = limit == XP_UNWOUND_MAX_STACK;
    unsigned mode = PERF_RECORD_MISC_USER, frames = 0;
    for (size_t i = 0; i < sample->chain_count; i++) {
        uint64_t address = xp_load64(sample->chain + 8 * i);
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            mode = mode_of_context(address);
            continue;
        }
        if (mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ||
            (kernel_only && mode == PERF_RECORD_MISC_USER))
            return;
        bool is_interpreted = unwound && xp_is_runtime_frame(address);
        if (is_interpreted && resolver->machine->skips_runtime_frames)
            continue;
        push_address(resolver, sample, is_interpreted ? PERF_RECORD_MISC_KERNEL : mode, address);
        frames++;
        if (mode == PERF_RECORD_MISC_USER && !found->in_user && !unwound)
            after_user_leaf(resolver, sample, i);
    }
    xp_chain_end end = unwound ? xp_chain_end_of(sample->chain, sample->chain_count) : 0;
    if (end)
        found->fault = XP_STACK_NO_CALLER + end - XP_CHAIN_NOT_UNWOUND;
    else if (!found->fault && frames == limit)
        found->fault = XP_STACK_TOO_DEEP;
}

static void push_unwound(xp_resolver *resolver, const xp_sample *sample) {
    static const uint8_t faults[] = {[XP_STACK_WHOLE] = XP_STACK_SOUND,
                                     [XP_STACK_CUT] = XP_STACK_DUMP_TOO_SHORT,
                                     [XP_STACK_BROKEN] = XP_STACK_NOT_UNWOUND};
    xp_unwound user = xp_unwind_sample(resolver->builder->unwinder, resolver, sample);
    for (size_t i = 0; i < user.count; i++)
        push_address(resolver, sample, PERF_RECORD_MISC_USER, user.addresses[i]);
    resolver->builder->verdict = (verdict){faults[user.end], true};
}

// Each entry is a call that has not returned. For a sample in the kernel, the newest one's target
// stands for the program's own position.
static void push_branch_calls(xp_resolver *resolver, const xp_sample *sample) {
    bool in_program = xp_sample_mode(sample) == PERF_RECORD_MISC_USER;
    push_address(resolver, sample, PERF_RECORD_MISC_USER,
                 in_program ? sample->ip : sample->branches[0].to);
    for (size_t i = 0; i < sample->branch_count; i++)
        push_address(resolver, sample, PERF_RECORD_MISC_USER, sample->branches[i].from);
}

static bool has_branch_calls(const xp_resolver *resolver, const xp_sample *sample) {
    return sample->branch_count && resolver->recording->events[sample->event].branch_sample_type &
                                       PERF_SAMPLE_BRANCH_CALL_STACK;
}

bool xp_stack_is_chain(const xp_resolver *resolver, const xp_sample *sample) {
    return !has_branch_calls(resolver, sample) && !xp_has_stack_dump(sample);
}

void xp_prefetch_frames(xp_resolver *resolver, const xp_sample *sample) {
    enum { INNERMOST = 4 };
    unsigned mode = PERF_RECORD_MISC_USER;
    for (size_t i = 0; i < sample->chain_count && i < INNERMOST; i++) {
        uint64_t address = xp_load64(sample->chain + 8 * i);
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            mode = mode_of_context(address);
        else
            xp_prefetch_place(resolver,
                              xp_place_of(resolver, sample, mode, address, &(xp_validity){0}));
    }
}

xp_frames xp_resolve_frames(xp_resolver *resolver, const xp_sample *sample) {
    builder *self = builder_of(resolver);
    xp_stack *stack = self->stack;
    stack->count = 0;
    self->verdict = (verdict){0};
    self->validity = (xp_validity){0, UINT64_MAX};
    bool from_branches = has_branch_calls(resolver, sample);
    bool from_dump = self->unwinder && xp_has_stack_dump(sample);
    push_chain(resolver, sample, from_branches || from_dump);
    if (from_branches)
        push_branch_calls(resolver, sample);
    else if (from_dump)
        push_unwound(resolver, sample);
    stack->cut = self->verdict.fault && self->verdict.fault != XP_STACK_NO_FRAME_POINTERS;
    xp_count_stack(resolver, self->verdict);
    return (xp_frames){stack, self->addresses, self->validity, self->verdict};
}
