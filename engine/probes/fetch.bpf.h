#pragma once
// Runs at each hit of a probe: decides whether the hit counts, fetches the fields that were asked
// for, and writes them out as a sample. xperf/fetch_plan.h describes what it is told.
#include "capture/bpf_target.bpf.h"
#include "capture/stack_capture.bpf.h"
#include "probes/record.bpf.h"
#include "xperf/fetch_plan.h"
#include "xperf/unread.h"

enum { PAGE_SIZE = 4096, COMMON_SIZE = 8, MOST_LISTED = 2048, CALL_WORDS = 8 };
enum { READ_FAILED = -1, READ_WHOLE, READ_CUT };
enum { HIT_PASSED_OVER, HIT_COUNTS, HIT_INCOMPLETE };

const volatile xp_fetch_plan plan;
xp_fetch_state shared;

typedef struct mark {
    __u64 process, frame, return_address;
} mark;

// A system call's number and arguments, as its tracepoint has them.
typedef struct deferred_call {
    __u64 words[CALL_WORDS];
} deferred_call;

// The loader gives each map its size.
#define MAP(name, kind, key, value)                                                                \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##kind);                                                         \
        __uint(max_entries, 1);                                                                    \
        __uint(key_size, sizeof(key));                                                             \
        __uint(value_size, sizeof(value));                                                         \
    } name SEC(".maps")

MAP(steps, ARRAY, __u32, xp_step);
MAP(places, HASH, __u32, xp_place);
MAP(marks, LRU_HASH, mark, __u32);
MAP(records, ARRAY, __u32, xp_probe_record);
MAP(hits, PERCPU_ARRAY, __u32, __u32);
MAP(deferred, LRU_HASH, __u64, deferred_call);
MAP(outputs, PERF_EVENT_ARRAY, __u32, __u32);
MAP(predicates, ARRAY, __u32, xp_predicate);

#include "probes/filter.bpf.h"

typedef struct evaluation {
    __u64 context, value, other;
} evaluation;

// The kernel's pointers may lead to a program's memory, but a program's are never followed into the
// kernel's.
static __always_inline bool is_kernel_memory(__u64 address, bool from_kernel) {
    return from_kernel && (__s64)address < 0;
}

static __always_inline long read_memory(void *into, __u32 size, __u64 address, bool in_kernel) {
    if (is_kernel_memory(address, in_kernel))
        return bpf_probe_read_kernel(into, size, (void *)address);
    if (MAY_SLEEP)
        return bpf_copy_from_user(into, size, (void *)address);
    return bpf_probe_read_user(into, size, (void *)address);
}

// The state of the condition flags, as a number below 32.
static __always_inline __u32 flag_state(__u64 flags) {
#ifdef __TARGET_ARCH_x86
    // Carry, parity, zero, sign and overflow.
    return (flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16);
#else
    return flags >> 28 & 15;
#endif
}

// The functions that are not static are verified once, however often they are called.

// Gives 1 to go on, 0 at the end and -1 on failure.
__noinline int take_step(evaluation *state, __u32 index) {
    const xp_step *step = bpf_map_lookup_elem(&steps, &index);
    if (!state || !step)
        return -1;
    __u64 value = state->value, operand = step->operand;
    switch (step->op) {
    case XP_STEP_END:
        return 0;
    case XP_STEP_CONSTANT:
        value = operand;
        break;
    case XP_STEP_CONTEXT:
        value = state->context;
        break;
    case XP_STEP_TASK:
        value = bpf_get_current_task();
        break;
    case XP_STEP_READ_USER:
    case XP_STEP_READ_KERNEL: {
        __u64 word = 0;
        if (read_memory(&word, ((step->size - 1) & 7) + 1, value + operand,
                        step->op == XP_STEP_READ_KERNEL))
            return -1;
        value = word;
        break;
    }
    case XP_STEP_ADD:
        value += operand;
        break;
    case XP_STEP_SHIFT_LEFT:
        value <<= operand & 63;
        break;
    case XP_STEP_SHIFT_RIGHT:
        value >>= operand & 63;
        break;
    case XP_STEP_SHIFT_SIGNED:
        value = (__s64)value >> (operand & 63);
        break;
    case XP_STEP_SWAP:
        value = state->other;
        state->other = state->value;
        break;
    case XP_STEP_ADD_OTHER:
        value += state->other;
        break;
    case XP_STEP_SUBTRACT_OTHER:
        value -= state->other;
        break;
    case XP_STEP_MULTIPLY_OTHER:
        value *= state->other;
        break;
    case XP_STEP_TEST_WITHIN:
        return value - operand < step->extent ? 1 : -1;
    case XP_STEP_TEST_OUTSIDE:
        return value - operand >= step->extent ? 1 : -1;
    case XP_STEP_TEST_FLAGS:
        return step->extent >> flag_state(value) & 1 ? 1 : -1;
    default:
        return -1;
    }
    state->value = value;
    return 1;
}

// Gives 1 if the expression has a value.
__noinline int evaluate(evaluation *state, __u32 first) {
    if (!state)
        return 0;
    if (!first)
        return 1;
    for (__u32 i = 0; i <= XP_MOST_STEPS; i++) {
        int outcome = take_step(state, first + i);
        if (outcome <= 0)
            return outcome == 0;
    }
    return 0;
}

static __always_inline long read_user_string(void *into, __u32 size, __u64 address) {
    long length = bpf_probe_read_user_str(into, size, (void *)address);
    if (!MAY_SLEEP)
        return length;
    // That helper does not wait for a page. A string lies in two at most.
    char byte;
    for (int page = 0; page < 2 && length < 0; page++) {
        __u64 absent = page ? (address | (PAGE_SIZE - 1)) + 1 : address;
        if (bpf_copy_from_user(&byte, 1, (void *)absent))
            break;
        length = bpf_probe_read_user_str(into, size, (void *)address);
    }
    return length;
}

// Appends a string and its NUL to a record.
__noinline int append_string(__u32 index, __u64 address, int in_kernel) {
    xp_probe_record *record = bpf_map_lookup_elem(&records, &index);
    __u64 at = record ? record->size : 0;
    if (!record || at > plan.capacity)
        return READ_CUT;
    void *into = record->payload + at;
    long length = is_kernel_memory(address, in_kernel)
                      ? bpf_probe_read_kernel_str(into, XP_LONGEST_STRING + 1, (void *)address)
                      : read_user_string(into, XP_LONGEST_STRING + 1, address);
    if (length <= 0)
        return READ_FAILED;
    record->size = at + length;
    return length > XP_LONGEST_STRING ? READ_CUT : READ_WHOLE;
}

__noinline int append_bytes(__u32 index, __u64 address, __u64 size, int in_kernel) {
    xp_probe_record *record = bpf_map_lookup_elem(&records, &index);
    __u64 at = record ? record->size : 0;
    if (!record || at > plan.capacity || size > XP_LONGEST_STRING)
        return READ_CUT;
    if (size && read_memory(record->payload + at, size, address, in_kernel))
        return READ_FAILED;
    record->payload[at + size] = 0;
    record->size = at + size;
    return READ_WHOLE;
}

// Appends the string at one pointer of a list. A null pointer gives READ_WHOLE, and others 2.
__noinline int append_listed(__u32 index, __u64 address, __u32 pointer_size) {
    __u64 pointer = 0;
    if (read_memory(&pointer, pointer_size == 4 ? 4 : 8, address, false))
        return READ_FAILED;
    if (!pointer)
        return READ_WHOLE;
    int outcome = append_string(index, pointer, false);
    return outcome == READ_WHOLE ? 2 : outcome;
}

static __always_inline int append_list(__u32 index, __u64 address, __u32 pointer_size) {
    for (__u32 i = 0; i < MOST_LISTED; i++) {
        int outcome = append_listed(index, address + i * pointer_size, pointer_size);
        if (outcome != 2)
            return outcome;
    }
    return READ_CUT;
}

__noinline int append_counted(__u32 index, __u64 address, __u64 size, __u64 most, int in_kernel) {
    for (__u64 done = 0; done < XP_LONGEST_LIST && done < most; done += XP_LONGEST_STRING) {
        __u64 left = size - done;
        int outcome = append_bytes(index, address + done,
                                   left < XP_LONGEST_STRING ? left : XP_LONGEST_STRING, in_kernel);
        if (outcome != READ_WHOLE || left <= XP_LONGEST_STRING)
            return outcome;
    }
    return READ_CUT;
}

#ifdef NAMES_FILES
_Static_assert(sizeof(file_name_buffer) <= XP_LONGEST_STRING,
               "it is built where a string would go");

// A descriptor that is not open has an empty name.
__noinline int append_file_name(__u32 index, __u64 descriptor) {
    xp_probe_record *record = bpf_map_lookup_elem(&records, &index);
    __u64 at = record ? record->size : 0;
    if (!record || at > plan.capacity)
        return READ_CUT;
    struct task_struct *task = (void *)bpf_get_current_task();
    struct file___name *file = descriptor >> 32 ? NULL : open_file(task, descriptor);
    file_name_buffer *name = (void *)(record->payload + at);
    name->text[0] = '\0';
    if (file)
        name_file(task, file, name);
    record->size = at + bpf_probe_read_kernel_str(name->path, FILE_NAME_BYTES, name->text);
    return READ_WHOLE;
}
#else
#define append_file_name(index, descriptor) READ_FAILED
#endif

static __always_inline int fetch_text(xp_probe_record *record, __u32 index, __u32 number,
                                      const evaluation *state) {
    const volatile xp_fetched_field *field = &plan.fields[number];
    __u32 start = record->size;
    int outcome;
    if (field->kind == XP_FETCH_STRING) {
        outcome = append_string(index, state->value, field->in_kernel);
    } else if (field->kind == XP_FETCH_FILE_STRING) {
        outcome = append_file_name(index, state->value);
    } else if (field->kind == XP_FETCH_STRING_LIST) {
        outcome = append_list(index, state->value, field->size);
    } else {
        bool is_list = field->kind == XP_FETCH_PACKED_LIST;
        outcome = append_counted(index, state->value, state->other,
                                 is_list ? XP_LONGEST_LIST : XP_LONGEST_STRING, field->in_kernel);
        record->size += !is_list; // for the NUL
    }
    if (outcome == READ_FAILED)
        record->size = start;
    *(__u32 *)(record->payload + field->offset) = (record->size - start) << 16 | start;
    return outcome;
}

static __always_inline void store_number(void *into, __u32 size, __u64 value) {
    if (size == 8)
        *(__u64 *)into = value;
    else if (size == 4)
        *(__u32 *)into = value;
    else if (size == 2)
        *(__u16 *)into = value;
    else
        *(__u8 *)into = value;
}

static __always_inline __u32 *unread_of(xp_probe_record *record) {
    return (__u32 *)(record->payload + plan.unread_at);
}

static __always_inline void fill_record(xp_probe_record *record, __u32 index, evaluation *state,
                                        const xp_place *place) {
    *(__u32 *)record->payload = plan.format_id;
    *(__u32 *)(record->payload + 4) = bpf_get_current_pid_tgid();
    if (plan.unread_at > COMMON_SIZE)
        bpf_probe_read_kernel(record->payload + COMMON_SIZE, plan.unread_at - COMMON_SIZE,
                              (void *)(state->context + COMMON_SIZE));
    record->size = plan.fixed_size;
    *unread_of(record) = place->is_jump ? XP_UNREAD_JUMP : 0;
    for (__u32 i = 0; i < XP_MOST_FETCHED && i < plan.field_count; i++) {
        const volatile xp_fetched_field *field = &plan.fields[i];
        int outcome = evaluate(state, place->values[i]) ? READ_WHOLE : READ_FAILED;
        if (field->kind == XP_FETCH_NUMBER)
            store_number(record->payload + field->offset, field->size, outcome ? 0 : state->value);
        else if (outcome == READ_WHOLE)
            outcome = fetch_text(record, index, i, state);
        else
            store_number(record->payload + field->offset, 4, 0);
        if (outcome != READ_WHOLE)
            *unread_of(record) |= outcome == READ_CUT ? XP_UNREAD_CUT : 1 << i;
    }
}

// Gives the index of a record, or -1. Only a plain atomic addition works on every kernel. If one
// claim interrupts another then both may give way, but both never succeed.
__noinline int claim_record(void) {
    __u32 first = bpf_get_smp_processor_id() * XP_RECORDS_PER_CPU;
    for (__u32 i = 0; i < XP_RECORDS_PER_CPU; i++) {
        __u32 index = first + i;
        xp_probe_record *record = bpf_map_lookup_elem(&records, &index);
        if (!record || record->claims)
            continue;
        __sync_fetch_and_add(&record->claims, 1);
        if (*(volatile __u32 *)&record->claims == 1)
            return index;
        __sync_fetch_and_add(&record->claims, -1);
    }
    __sync_fetch_and_add(&shared.totals.dropped, 1);
    return -1;
}

__noinline int count_unread(__u32 unread) {
    __u64 fields = __builtin_popcount(unread & XP_UNREAD_FIELDS);
    __sync_fetch_and_add(&shared.totals.unread, fields);
    __sync_fetch_and_add(&shared.totals.cut, (__u64)((unread & XP_UNREAD_CUT) != 0));
    __sync_fetch_and_add(&shared.totals.jumps, (__u64)((unread & XP_UNREAD_JUMP) != 0));
    return 0;
}

static __always_inline bool is_due(const xp_probe_record *record) {
    if (plan.weight_at)
        return bpf_get_prandom_u32() % plan.period < *(__u64 *)(record->payload + plan.weight_at);
    __u32 *count = plan.period > 1 ? bpf_map_lookup_elem(&hits, &(__u32){0}) : NULL;
    if (count)
        *count = *count + 1 < plan.period ? *count + 1 : 0;
    return !count || !*count;
}

// If the hit counts, this leaves a payload for the next program. With `whole`, that has to have
// every field.
__noinline int fetch_payload(evaluation *state, __u32 key, int whole) {
    const xp_place *place = bpf_map_lookup_elem(&places, &key);
    if (!state || !place)
        return HIT_PASSED_OVER;
    __u32 index = claim_record();
    xp_probe_record *record = bpf_map_lookup_elem(&records, &index);
    if (!record)
        return HIT_PASSED_OVER;
    fill_record(record, index, state, place);
    __u32 unread = *unread_of(record);
    int outcome = whole && unread & XP_UNREAD_FIELDS       ? HIT_INCOMPLETE
                  : passes_filter(index) && is_due(record) ? HIT_COUNTS
                                                           : HIT_PASSED_OVER;
    if (outcome == HIT_COUNTS && unread)
        count_unread(unread);
    if (outcome == HIT_COUNTS && !plan.only_gates)
        record->thread = bpf_get_current_pid_tgid();
    else
        release_probe_record(record);
    return outcome;
}

static __always_inline const xp_place *find_place(evaluation *state) {
    __u64 ip = 0;
    if (plan.ip_at)
        bpf_probe_read_kernel(&ip, sizeof ip, (void *)(state->context + plan.ip_at));
    for (__u32 i = 0; i < XP_MOST_NAMESAKES; i++) {
        __u32 key = ip % PAGE_SIZE + i * PAGE_SIZE;
        const xp_place *place = bpf_map_lookup_elem(&places, &key);
        if (!place || evaluate(state, place->identity))
            return place;
    }
    return NULL;
}

static __always_inline bool fires_by_marks(evaluation *state, const xp_place *place) {
    mark key = {.process = bpf_get_current_pid_tgid() >> 32};
    evaluate(state, place->frame);
    key.frame = state->value;
    evaluate(state, place->return_address);
    key.return_address = state->value;
    if (place->role == XP_PLACE_MARKS) {
        bpf_map_update_elem(&marks, &key, &(__u32){0}, BPF_ANY);
        return false;
    }
    bool was_marked = bpf_map_lookup_elem(&marks, &key) && !bpf_map_delete_elem(&marks, &key);
    return place->role == XP_PLACE_FIRES || was_marked == (place->role == XP_PLACE_FIRES_IF_MARKED);
}

static __always_inline void defer_call(const evaluation *state) {
    __u64 thread = bpf_get_current_pid_tgid();
    deferred_call call = {0};
    bpf_probe_read_kernel(&call, sizeof call, (void *)state->context);
    bpf_map_update_elem(&deferred, &thread, &call, BPF_ANY);
}

// Returns whether the hit counts.
static __always_inline bool fetch(void *context) {
    if (!shared.started || !is_target(bpf_get_current_task_btf()))
        return false;
    evaluation state = {0};
    // The copy makes the pointer a plain number, to which steps may add.
    bpf_probe_read_kernel(&state.context, sizeof state.context, &context);
    const xp_place *place = find_place(&state);
    if (!place || !evaluate(&state, place->condition))
        return false;
    if (plan.uses_marks && !fires_by_marks(&state, place))
        return false;
    if (plan.only_gates && !plan.predicate_count)
        return true;
    int outcome = fetch_payload(&state, place->key, plan.may_defer);
    if (plan.may_defer && outcome == HIT_INCOMPLETE)
        defer_call(&state);
    return outcome == HIT_COUNTS;
}

static __always_inline void write_sample(void *context) {
    xp_probe_record *record = take_probe_record(&records);
    if (!record)
        return;
    capture_stack(context);
    __u64 size = record->size;
    if (size <= plan.capacity + XP_LONGEST_STRING + 1) {
        bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, record->payload, size);
    }
    release_probe_record(record);
}

// What a program returns says whether the kernel goes on to count and sample its event. A probe is
// xperf's alone, but a tracepoint may have other users.

SEC("uprobe")
int fetch_at_probe(void *context) {
    return fetch(context) && plan.only_gates;
}

SEC("uprobe")
int write_at_probe(void *context) {
    write_sample(context);
    return 0;
}

SEC("tracepoint")
int fetch_at_tracepoint(void *context) {
    fetch(context);
    return 1;
}

SEC("tracepoint")
int write_at_tracepoint(void *context) {
    write_sample(context);
    return 1;
}

// The loader makes it "fexit" for a return probe.
SEC("fentry")
int serve_function(void *context) {
    if (fetch(context))
        write_sample(context);
    return 0;
}

static __always_inline void retry_call(void *context, bool is_last_chance) {
    __u64 thread = bpf_get_current_pid_tgid();
    deferred_call *call = bpf_map_lookup_elem(&deferred, &thread);
    if (!call)
        return;
    evaluation state = {0};
    bpf_probe_read_kernel(&state.context, sizeof state.context, &call);
    if (fetch_payload(&state, 0, !is_last_chance) == HIT_INCOMPLETE)
        return;
    bpf_map_delete_elem(&deferred, &thread);
    write_sample(context);
}

// The kernel lets go of this lock when it has fetched a page for itself.
SEC("tracepoint/mmap_lock/mmap_lock_released")
int retry_after_fault(void *context) {
    retry_call(context, false);
    return 1;
}

SEC("tracepoint")
int retry_at_exit(void *context) {
    retry_call(context, true);
    return 1;
}
