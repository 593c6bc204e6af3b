#include "capture/generated_code.h"

#include <errno.h>
#include <sys/uio.h>

enum { MOST_ANSWERS = 1 << 16 };

typedef struct answer {
    xp_unwind_rule rule; // first, since the unwinder hands it back
    bool is_known, has_frames;
    uint64_t checked_in; // the round
    uint64_t trims;      // of the names, when its frames were found among them
    xp_frame_shape shape;
    uint64_t pinned_hash;
    size_t pin_count, frame_count;
    struct iovec *pins;
    xp_named_frame *frames[];
} answer;

static void free_answer(answer *old) {
    if (old)
        free(old->pins);
    free(old);
}

void xp_generated_code_deinit(xp_generated_code *code) {
    for (size_t i = 0; i < code->answers.count; i++)
        free_answer(code->answers.items[i].pointer);
    xp_map_deinit(&code->answers);
}

void xp_generated_code_begin_round(xp_generated_code *code) {
    code->round++;
    if (code->answers.count > MOST_ANSWERS)
        xp_generated_code_deinit(code);
}

bool xp_generated_stack_open(xp_generated_stack *stack, xp_generated_code *code, int32_t pid,
                             const xp_code_map *map, uint64_t time) {
    const xp_map_entry *entry = xp_map_find(&code->runtimes->generating, pid);
    xp_generating_process *process = entry ? entry->pointer : NULL;
    // The id may be another program's by now.
    const xp_code_range *binary = process ? xp_code_map_find(map, process->mapped_at) : NULL;
    if (!binary || binary->dso->identity.kind != XP_DSO_FILE)
        return false;
    pthread_mutex_lock(&code->lock);
    *stack = (xp_generated_stack){code, process, time};
    return true;
}

void xp_generated_stack_close(xp_generated_stack *stack) {
    pthread_mutex_unlock(&stack->code->lock);
}

long xp_read_process(int32_t pid, uint64_t address, void *into, size_t size) {
    struct iovec here = {into, size}, there = {(void *)address, size};
    long got = process_vm_readv(pid, &here, 1, &there, 1, 0);
    return got < 0 ? -errno : got;
}

bool xp_write_process_byte(int32_t pid, uint64_t address, uint8_t byte) {
    struct iovec here = {&byte, 1}, there = {(void *)address, 1};
    return process_vm_writev(pid, &here, 1, &there, 1, 0) == 1;
}

// A process that has ended cannot be read. What was known of it still serves for its last samples,
// unless it was in the habit of changing its code.
static bool pins_hold(xp_generating_process *process, const answer *known, uint64_t round) {
    enum { QUIET_ROUNDS = 100 };
    char bytes[XP_MOST_PINNED_BYTES];
    if (!known->pin_count)
        return true;
    struct iovec here = {bytes, sizeof bytes};
    ssize_t size = process_vm_readv(process->pid, &here, 1, known->pins, known->pin_count, 0);
    uint64_t changed = process->changed_in;
    if (size < 0 && errno == ESRCH)
        return !changed || (known->checked_in > changed && round > changed + QUIET_ROUNDS);
    bool holds = size >= 0 && xp_hash_bytes(bytes, size) == known->pinned_hash;
    if (!holds)
        process->changed_in = round;
    return holds;
}

static xp_unwind_rule rule_for(const xp_frame_shape *shape) {
    enum { WORD = 8 };
    xp_unwind_rule rule = {.is_generated = true};
    xp_value_rule *saved_fp = &rule.registers[XP_NATIVE_FP];
    if (shape->size) {
        rule.cfa = (xp_value_rule){shape->size, XP_EQUAL_TO, XP_NATIVE_SP};
        rule.return_address = (xp_value_rule){-WORD, XP_SAVED_AT, XP_CFA};
        if (shape->saves_fp)
            *saved_fp = (xp_value_rule){-2 * WORD, XP_SAVED_AT, XP_CFA};
        return rule;
    }
    int32_t return_at = shape->return_at ? shape->return_at : WORD;
    rule.cfa = shape->caller_sp_at ? (xp_value_rule){shape->caller_sp_at, XP_SAVED_AT, XP_NATIVE_FP}
                                   : (xp_value_rule){return_at + WORD, XP_EQUAL_TO, XP_NATIVE_FP};
    rule.return_address = (xp_value_rule){return_at, XP_SAVED_AT, XP_NATIVE_FP};
    *saved_fp = (xp_value_rule){0, XP_SAVED_AT, XP_NATIVE_FP};
    return rule;
}

static answer *ask(xp_generated_stack *stack, xp_code_question *question) {
    xp_generated_code *code = stack->code;
    const xp_generating_process *process = stack->process;
    question->pid = process->pid;
    question->process = process->serial;
    question->base = process->base;
    question->round = code->round;
    question->may_tune = code->runtimes->may_tune;
    xp_runtime_request request = {.number = process->description->number, .code = question};
    xp_runtime_set_ask(code->runtimes, &request);

    const xp_code_answer *given = request.answer;
    size_t frame_count = given ? given->frame_count : 0;
    answer *made = xp_alloc(1, sizeof *made + frame_count * sizeof(xp_named_frame *));
    made->checked_in = code->round;
    if (!given)
        return made;
    made->is_known = true;
    made->trims = code->names->trims;
    made->shape = given->shape;
    made->rule = rule_for(&given->shape);
    made->has_frames = given->has_frames;
    made->frame_count = frame_count;
    for (size_t i = 0; i < frame_count; i++)
        made->frames[i] =
            xp_frame_called(code->names, &given->frames[i], process->description->language);
    made->pinned_hash = xp_hash_bytes(given->pinned, given->pinned_size);
    made->pin_count = given->pin_count;
    made->pins = xp_alloc(given->pin_count, sizeof *made->pins);
    for (size_t i = 0; i < given->pin_count; i++)
        made->pins[i] =
            (struct iovec){(void *)given->pins[i].start, given->pins[i].end - given->pins[i].start};
    return made;
}

// It lasts for this round. What the module could not answer is asked again in the next.
static const answer *answer_to(xp_generated_stack *stack, xp_code_question question) {
    xp_generated_code *code = stack->code;
    uint64_t words[2 + XP_MOST_FRAME_VALUES] = {stack->process->serial << 2 | question.kind,
                                                question.address};
    memcpy(words + 2, question.values, sizeof question.values);
    xp_map_entry *entry = xp_map_ensure(&code->answers, xp_hash_bytes(words, sizeof words));
    answer *known = entry->pointer;
    if (known && known->checked_in == code->round)
        return known;
    if (known && known->is_known && known->trims == code->names->trims &&
        pins_hold(stack->process, known, code->round)) {
        known->checked_in = code->round;
        return known;
    }
    free_answer(known);
    return entry->pointer = ask(stack, &question);
}

const xp_unwind_rule *xp_generated_rule(void *stack, uint64_t address, bool is_caller) {
    xp_code_question question = {.kind = is_caller ? XP_ASKS_OF_CALLER : XP_ASKS_OF_LEAF,
                                 .address = address + is_caller};
    const answer *found = answer_to(stack, question);
    return found->is_known ? &found->rule : NULL;
}

// An interpreter's code runs any function, so its frame has to say which.
static const answer *interpreted_in(xp_generated_stack *stack, xp_unwinder *unwinder, size_t index,
                                    const xp_frame_shape *shape) {
    xp_code_question question = {.kind = XP_ASKS_OF_VALUES};
    for (size_t i = 0; i < shape->value_count; i++) {
        xp_frame_value value = shape->values[i];
        xp_value_rule rule = value.is_register
                                 ? (xp_value_rule){0, XP_EQUAL_TO, value.number}
                                 : (xp_value_rule){value.number, XP_SAVED_AT, XP_NATIVE_FP};
        if (!xp_unwound_value(unwinder, index, rule, &question.values[i]))
            question.values[i] = 0;
    }
    return answer_to(stack, question);
}

xp_unwound xp_name_generated_frames(xp_generated_stack *stack, xp_mixed_stack *mixed,
                                    xp_unwinder *unwinder, xp_unwound native) {
    mixed->count = 0;
    for (size_t i = 0; i < native.count; i++) {
        const xp_unwind_rule *rule = xp_unwound_rule(unwinder, i);
        const answer *code = rule && rule->is_generated ? (const answer *)rule : NULL;
        const answer *named = code;
        if (code && code->shape.value_count)
            named = interpreted_in(stack, unwinder, i, &code->shape);
        if (named && !named->has_frames)
            named = code;
        if (!named || !named->has_frames || (!named->frame_count && !i)) {
            *XP_APPEND(*mixed) = native.addresses[i];
            continue;
        }
        for (size_t j = 0; j < named->frame_count; j++)
            *XP_APPEND(*mixed) = xp_use_frame(stack->code->names, named->frames[j], stack->time);
    }
    return (xp_unwound){mixed->items, mixed->count, native.end};
}
