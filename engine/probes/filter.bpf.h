#pragma once
// Applies a filter to a payload. Part of fetch.bpf.h, whose `plan` and maps it uses.

enum { BYTES_AT_ONCE = 64 };

typedef struct match {
    __u64 states; // bit N: the bytes so far fit the pattern's first N characters
    __u32 at, end;
} match;

// Gives 0 once there is no need to go on.
__noinline int match_some_bytes(match *state, __u32 index, __u32 number) {
    const xp_probe_record *record = bpf_map_lookup_elem(&records, &index);
    const xp_predicate *predicate = bpf_map_lookup_elem(&predicates, &number);
    if (!state || !record || !predicate)
        return 0;
    for (int i = 0; i < BYTES_AT_ONCE; i++) {
        __u64 at = state->at++;
        if (at >= state->end || at > plan.capacity + XP_LONGEST_STRING)
            return 0;
        __u8 byte = record->payload[at];
        if (!byte && (!predicate->is_list || at + 1 == state->end))
            return 0;
        __u64 states = state->states;
        state->states =
            (states & predicate->masks[byte ? byte : ' ']) << 1 | (states & predicate->stars);
    }
    return state->states != 0;
}

// Gives the number of the predicate to go on with.
__noinline int apply_predicate(__u32 index, __u32 number) {
    const xp_probe_record *record = bpf_map_lookup_elem(&records, &index);
    const xp_predicate *predicate = bpf_map_lookup_elem(&predicates, &number);
    __u64 offset = predicate ? predicate->offset : 0;
    if (!record || !predicate || offset > plan.fixed_size)
        return -1;
    if (*(__u32 *)(record->payload + plan.unread_at) & predicate->unread_mask)
        return predicate->if_unread;
    __u64 word = 0;
    bpf_probe_read_kernel(&word, sizeof word, record->payload + offset);
    bool holds;
    if (predicate->test == XP_TEST_MATCHES || predicate->test == XP_TEST_MATCHES_IN_PLACE) {
        match state = {1, offset, offset + predicate->size};
        if (predicate->test == XP_TEST_MATCHES)
            state = (match){1, (__u16)word, (__u16)word + (__u16)(word >> 16)};
        for (int i = 0; i <= XP_LONGEST_LIST / BYTES_AT_ONCE; i++)
            if (!match_some_bytes(&state, index, number))
                break;
        holds = state.states & predicate->value;
    } else {
        __u32 spare = (64 - 8 * predicate->size) & 63;
        __u64 value =
            predicate->is_signed ? (__s64)(word << spare) >> spare : word << spare >> spare;
        // With the sign flipped, signed numbers compare as unsigned ones do.
        __u64 flip = predicate->is_signed ? 1ULL << 63 : 0, other = predicate->value;
        holds = predicate->test == XP_TEST_EQUAL     ? value == other
                : predicate->test == XP_TEST_LESS    ? (value ^ flip) < (other ^ flip)
                : predicate->test == XP_TEST_GREATER ? (value ^ flip) > (other ^ flip)
                                                     : (value & other) != 0;
    }
    return holds ? predicate->if_true : predicate->if_false;
}

static __always_inline bool passes_filter(__u32 index) {
    __u32 next = 0;
    for (__u32 i = 0; i < XP_MOST_PREDICATES && i < plan.predicate_count; i++)
        if (next == i)
            next = apply_predicate(index, i);
    return next == plan.predicate_count;
}
