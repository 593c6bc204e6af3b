// Translates a program of sums.h into BPF, step by step. The slots lie on the BPF stack.
#include <stddef.h>

#include "base/memory.h"
#include "probes/record_layout.h"
#include "sums/kernel.h"

enum { RESULT = BPF_REG_0, A = BPF_REG_1, B = BPF_REG_2, C = BPF_REG_3, D = BPF_REG_4 };
// These outlast calls. PAYLOAD is the context, unless a probe has fetched the fields.
enum {
    PAYLOAD = BPF_REG_6,
    TASK = BPF_REG_7,
    STATE = BPF_REG_8,
    ROW = BPF_REG_9,
    FRAME = BPF_REG_10
};
// Places in the frame. The slots come below them.
enum { SAVED_CONTEXT = -8, SAVED_BUCKET = -16, WORD = 8 };

// Where raw_syscalls' records have their fields, and every tracepoint's the thread.
enum { COMMON_PID_AT = 4, OWN_FIELDS_AT = 8, CALL_NUMBER_AT = 8, CALL_VALUES_AT = 16 };

typedef struct generator {
    const xp_kernel_sums *kernel;
    const xp_sum_source *source;
    xp_assembler *out;
    int workspace; // for the routines that need one
    uint32_t slot_count;
    bool has_state;
    xp_error *error;
} generator;

static bool is_span_op(xp_sum_op op) {
    return op >= XP_SUM_RESTART && op <= XP_SUM_DROP;
}

bool xp_program_needs_state(const xp_sums *sums, const xp_sum_program *program) {
    for (const xp_sum_step *step = program->steps; step < program->steps + program->count; step++)
        if (is_span_op(step->op) && sums->span_sets[step->index].by_thread)
            return true;
    return false;
}

static void refuse(generator *self, const char *what) {
    if (!self->error)
        self->error = xp_error_new("%s is known only to samples", what);
}

static bool is_fetched(const generator *self) {
    return self->source->trigger == XP_ON_PROBE ||
           self->source->trigger == XP_ON_FETCHED_TRACEPOINT;
}

static int map_named(const generator *self, const char *name) {
    return xp_bpf_map_fd(&self->kernel->routines, name);
}

// Slots -------------------------------------------------------------------------------------------

static int place_of(const generator *self, uint32_t slot) {
    return SAVED_BUCKET - WORD * (int)(self->slot_count - slot);
}

static void load_slot(const generator *self, int into, uint32_t slot) {
    xp_emit_load(self->out, into, FRAME, place_of(self, slot), WORD);
}

static void store_slot(const generator *self, uint32_t slot, int from) {
    xp_emit_store(self->out, FRAME, place_of(self, slot), from);
}

static void point(const generator *self, int into, int base, int offset) {
    xp_emit_registers(self->out, BPF_MOV, into, base);
    xp_emit_immediate(self->out, BPF_ADD, into, offset);
}

static void call_on_task(const generator *self, const char *routine) {
    xp_emit_registers(self->out, BPF_MOV, A, TASK);
    xp_emit_routine(self->out, routine);
}

// The arguments of a map's helpers: the map, and the key that starts at a slot.
static void name_entry(const generator *self, int map, uint32_t slot) {
    xp_emit_map(self->out, A, map);
    point(self, B, FRAME, place_of(self, slot));
}

static void load_control(const generator *self, int into, size_t member) {
    xp_emit_map_value(self->out, into, map_named(self, "control"));
    xp_emit_load(self->out, into, into, (int)member, WORD);
}

static void count_in_control(const generator *self, size_t member) {
    xp_emit_map_value(self->out, A, map_named(self, "control"));
    xp_emit_constant(self->out, B, 1);
    xp_emit_atomic_add(self->out, A, (int)member, B, WORD);
}

// Values ------------------------------------------------------------------------------------------

// A raw tracepoint's second argument is the call's number on entry, and its result on exit.
static void read_call_field(const generator *self, const xp_trace_field *field) {
    xp_sum_trigger trigger = self->source->trigger;
    bool is_number = field->offset == CALL_NUMBER_AT;
    if (trigger == (is_number ? XP_ON_SYSCALL_ENTER : XP_ON_SYSCALL_EXIT)) {
        xp_emit_load(self->out, RESULT, PAYLOAD, WORD, WORD);
    } else if (is_number) {
        call_on_task(self, "current_call");
    } else {
        xp_emit_constant(self->out, B, (field->offset - CALL_VALUES_AT) / WORD);
        call_on_task(self, "call_argument");
    }
}

static int payload_offset(const generator *self) {
    return is_fetched(self) ? offsetof(xp_probe_record, payload) : 0;
}

static void read_number(generator *self, const xp_trace_field *field) {
    xp_assembler *out = self->out;
    if (field->offset == COMMON_PID_AT) {
        call_on_task(self, "kernels_thread_id");
    } else if (field->offset < OWN_FIELDS_AT || field->offset % field->size) {
        refuse(self, field->name);
    } else if (self->source->trigger != XP_ON_TRACEPOINT && !is_fetched(self)) {
        read_call_field(self, field);
    } else {
        xp_emit_load(out, RESULT, PAYLOAD, payload_offset(self) + (int)field->offset, field->size);
        if (field->is_signed && field->size < WORD) {
            xp_emit_immediate(out, BPF_LSH, RESULT, 64 - 8 * (int)field->size);
            xp_emit_immediate(out, BPF_ARSH, RESULT, 64 - 8 * (int)field->size);
        }
    }
}

static void read_text(generator *self, const xp_trace_field *field) {
    xp_assembler *out = self->out;
    int start = payload_offset(self), offset = (int)field->offset;
    if (field->placement == XP_TRACE_FIXED || field->placement == XP_TRACE_REST) {
        point(self, A, PAYLOAD, start + offset);
    } else {
        xp_emit_load(out, B, PAYLOAD, start + offset, sizeof(uint16_t));
        point(self, A, PAYLOAD, start + (field->placement == XP_TRACE_REL_LOC ? offset + 4 : 0));
        xp_emit_registers(out, BPF_ADD, A, B);
    }
    xp_emit_constant(out, B, field->placement == XP_TRACE_FIXED ? field->size : 0);
    xp_emit_constant(out, C, self->workspace);
    xp_emit_routine(out, "field_text");
}

static void read_comm(const generator *self) {
    if (self->has_state)
        point(self, B, STATE, offsetof(xp_thread_state, comm));
    xp_emit_constant(self->out, self->has_state ? C : B, self->workspace);
    call_on_task(self, self->has_state ? "cached_comm_text" : "comm_text");
}

static void read_stack(const generator *self) {
    if (self->source->trigger == XP_ON_WAITING_THREAD) {
        xp_emit_constant(self->out, RESULT, 0);
        return;
    }
    xp_emit_load(self->out, A, FRAME, SAVED_CONTEXT, WORD);
    xp_emit_registers(self->out, BPF_MOV, B, TASK);
    xp_emit_constant(self->out, C, self->workspace);
    xp_emit_routine(self->out, "stack_text");
}

static void read_syscall(generator *self, const xp_trace_field *field, uint32_t slot) {
    read_number(self, field);
    store_slot(self, slot, RESULT);
    call_on_task(self, "is_32_bit");
    xp_emit_immediate(self->out, BPF_LSH, RESULT, XP_COMPAT_SYSCALL);
    load_slot(self, A, slot);
    xp_emit_immediate(self->out, BPF_LSH, A, 32);
    xp_emit_immediate(self->out, BPF_RSH, A, 32);
    xp_emit_registers(self->out, BPF_OR, RESULT, A);
}

static void test_membership(const generator *self, const xp_sum_step *step) {
    xp_label found = xp_new_label(self->out);
    load_slot(self, A, step->slot);
    xp_emit_constant(self->out, RESULT, 1);
    for (uint32_t i = 0; i < step->index; i++) {
        xp_emit_constant(self->out, B, step->set[i]);
        xp_emit_jump_if_register(self->out, A, BPF_JEQ, B, found);
    }
    xp_emit_constant(self->out, RESULT, 0);
    xp_place_label(self->out, found);
}

static void combine(const generator *self, const xp_sum_step *step) {
    static const int operations[] = {
        [XP_SUM_PLUS] = BPF_ADD,        [XP_SUM_MINUS] = BPF_SUB,    [XP_SUM_TIMES] = BPF_MUL,
        [XP_SUM_AND] = BPF_AND,         [XP_SUM_OR] = BPF_OR,        [XP_SUM_SHIFT_LEFT] = BPF_LSH,
        [XP_SUM_SHIFT_RIGHT] = BPF_RSH, [XP_SUM_EQUAL] = BPF_JEQ,    [XP_SUM_UNEQUAL] = BPF_JNE,
        [XP_SUM_LESS] = BPF_JSLT,       [XP_SUM_AT_MOST] = BPF_JSLE, [XP_SUM_GREATER] = BPF_JSGT,
        [XP_SUM_AT_LEAST] = BPF_JSGE};
    xp_assembler *out = self->out;
    load_slot(self, A, step->slot);
    if (step->index)
        load_slot(self, B, step->index);
    else
        xp_emit_constant(out, B, step->number);
    if (step->op == XP_SUM_LEAST || step->op == XP_SUM_GREATEST) {
        xp_label chosen = xp_new_label(out);
        xp_emit_registers(out, BPF_MOV, RESULT, A);
        xp_emit_jump_if_register(out, A, step->op == XP_SUM_LEAST ? BPF_JSLT : BPF_JSGT, B, chosen);
        xp_emit_registers(out, BPF_MOV, RESULT, B);
        xp_place_label(out, chosen);
    } else if (step->op == XP_SUM_DIVIDE || step->op == XP_SUM_REMAINDER) {
        xp_emit_routine(out, step->op == XP_SUM_DIVIDE ? "quotient" : "remainder_of");
    } else if (step->op >= XP_SUM_EQUAL) {
        xp_label holds = xp_new_label(out);
        xp_emit_constant(out, RESULT, 1);
        xp_emit_jump_if_register(out, A, operations[step->op], B, holds);
        xp_emit_constant(out, RESULT, 0);
        xp_place_label(out, holds);
    } else {
        if (step->op == XP_SUM_SHIFT_LEFT || step->op == XP_SUM_SHIFT_RIGHT)
            xp_emit_immediate(out, BPF_AND, B, 63);
        xp_emit_registers(out, operations[step->op], A, B);
        xp_emit_registers(out, BPF_MOV, RESULT, A);
    }
}

// Leaves the value of a step that sets its slot in RESULT.
static void evaluate(generator *self, const xp_sum_step *step) {
    switch (step->op) {
    case XP_SUM_CONSTANT:
        return xp_emit_constant(self->out, RESULT, step->number);
    case XP_SUM_COPY:
        return load_slot(self, RESULT, step->index);
    case XP_SUM_NUMBER:
        return read_number(self, &step->field);
    case XP_SUM_TEXT:
        return read_text(self, &step->field);
    case XP_SUM_COMM:
        return read_comm(self);
    case XP_SUM_PID:
        return call_on_task(self, "own_process");
    case XP_SUM_TID:
        return call_on_task(self, "own_thread");
    case XP_SUM_CPU:
        return xp_emit_helper(self->out, BPF_FUNC_get_smp_processor_id);
    case XP_SUM_PERIOD:
    case XP_SUM_PLACE:
        return refuse(self, step->op == XP_SUM_PERIOD ? "period" : "the place in the code");
    case XP_SUM_STACK:
        return read_stack(self);
    case XP_SUM_SYSCALL:
        return read_syscall(self, &step->field, step->slot);
    case XP_SUM_FILE:
        load_slot(self, B, step->slot);
        xp_emit_constant(self->out, C, self->workspace);
        return call_on_task(self, "file_text");
    case XP_SUM_FOLLOWS:
        load_slot(self, A, step->slot);
        return xp_emit_routine(self->out, "follows");
    case XP_SUM_ONE_OF:
        return test_membership(self, step);
    default:
        return combine(self, step);
    }
}

// Spans -------------------------------------------------------------------------------------------

// Points ROW at the span's time, which its values follow, or jumps if it is not open.
static void find_span(const generator *self, uint32_t index, uint32_t slot, xp_label closed) {
    if (self->kernel->sums->span_sets[index].by_thread) {
        uint32_t word = self->kernel->span_sets[index].word;
        point(self, ROW, STATE, (int)(offsetof(xp_thread_state, spans) + word * sizeof(uint64_t)));
        xp_emit_load(self->out, RESULT, ROW, 0, WORD);
    } else {
        name_entry(self, self->kernel->span_sets[index].map, slot);
        xp_emit_helper(self->out, BPF_FUNC_map_lookup_elem);
        xp_emit_registers(self->out, BPF_MOV, ROW, RESULT);
    }
    xp_emit_jump_if(self->out, RESULT, BPF_JEQ, 0, closed);
}

static void close_span(const generator *self, uint32_t index, uint32_t slot) {
    if (self->kernel->sums->span_sets[index].by_thread) {
        xp_emit_constant(self->out, A, 0);
        xp_emit_store(self->out, ROW, 0, A);
    } else {
        name_entry(self, self->kernel->span_sets[index].map, slot);
        xp_emit_helper(self->out, BPF_FUNC_map_delete_elem);
    }
}

// Copies the time and the first `kept_count` values into the span at ROW.
static void fill_span(const generator *self, uint32_t time_slot, uint32_t kept_count) {
    for (uint32_t i = 0; i <= kept_count; i++) {
        load_slot(self, A, time_slot + i);
        xp_emit_store(self->out, ROW, (int)i * WORD, A);
    }
}

static void start_span(const generator *self, const xp_sum_step *step) {
    const xp_span_set *set = &self->kernel->sums->span_sets[step->index];
    xp_assembler *out = self->out;
    xp_label closed = xp_new_label(out), done = xp_new_label(out);
    uint32_t time_slot = step->slot + set->key_count;
    xp_emit_helper(out, BPF_FUNC_ktime_get_ns);
    store_slot(self, time_slot, RESULT);
    find_span(self, step->index, step->slot, closed);
    if (step->op != XP_SUM_START)
        fill_span(self, time_slot, step->op == XP_SUM_RESTART ? set->kept_count : 0);
    xp_emit_jump(out, done);
    xp_place_label(out, closed);
    if (set->by_thread) {
        fill_span(self, time_slot, set->kept_count);
    } else {
        name_entry(self, self->kernel->span_sets[step->index].map, step->slot);
        point(self, C, FRAME, place_of(self, time_slot));
        xp_emit_constant(out, D, BPF_ANY);
        xp_emit_helper(out, BPF_FUNC_map_update_elem);
        xp_emit_jump_if(out, RESULT, BPF_JEQ, 0, done);
        count_in_control(self, offsetof(xp_sum_control, no_room_for_spans));
    }
    xp_place_label(out, done);
}

static void end_span(const generator *self, uint32_t index, uint32_t slot, xp_label closed) {
    const xp_span_set *set = &self->kernel->sums->span_sets[index];
    uint32_t time_slot = slot + set->key_count;
    find_span(self, index, slot, closed);
    xp_emit_helper(self->out, BPF_FUNC_ktime_get_ns);
    xp_emit_load(self->out, A, ROW, 0, WORD);
    xp_emit_registers(self->out, BPF_SUB, RESULT, A);
    store_slot(self, time_slot, RESULT);
    for (uint32_t i = 1; i <= set->kept_count; i++) {
        xp_emit_load(self->out, A, ROW, (int)i * WORD, WORD);
        store_slot(self, time_slot + i, A);
    }
    close_span(self, index, slot);
}

static void drop_span(const generator *self, const xp_sum_step *step) {
    xp_label closed = xp_new_label(self->out);
    find_span(self, step->index, step->slot, closed);
    close_span(self, step->index, step->slot);
    xp_place_label(self->out, closed);
}

// Rows --------------------------------------------------------------------------------------------

static void add_to_word(const generator *self, uint32_t word, uint32_t slot) {
    xp_label done = xp_new_label(self->out);
    load_slot(self, A, slot);
    xp_emit_jump_if(self->out, A, BPF_JEQ, 0, done);
    xp_emit_atomic_add(self->out, ROW, (int)word * WORD, A, WORD);
    xp_place_label(self->out, done);
}

static void keep_extreme(const generator *self, uint32_t word, uint32_t slot, xp_combine extreme) {
    xp_label done = xp_new_label(self->out);
    load_slot(self, B, slot);
    xp_emit_constant(self->out, A, xp_rank_mask(extreme));
    xp_emit_registers(self->out, BPF_XOR, B, A);
    xp_emit_load(self->out, A, ROW, (int)word * WORD, WORD);
    xp_emit_jump_if_register(self->out, A, BPF_JGE, B, done);
    point(self, A, ROW, (int)word * WORD);
    xp_emit_routine(self->out, "raise_to");
    xp_place_label(self->out, done);
}

static void count_in_bucket(const generator *self, uint32_t first_word) {
    xp_emit_load(self->out, A, FRAME, SAVED_BUCKET, WORD);
    xp_emit_immediate(self->out, BPF_AND, A, XP_SUM_BUCKETS - 1);
    xp_emit_immediate(self->out, BPF_MUL, A, sizeof(uint32_t));
    xp_emit_registers(self->out, BPF_ADD, A, ROW);
    xp_emit_constant(self->out, B, 1);
    xp_emit_atomic_add(self->out, A, (int)first_word * WORD, B, sizeof(uint32_t));
}

// Completes the key, and points ROW at its row, or jumps if there is no room for that.
static void find_row(const generator *self, const xp_sum_step *step, xp_label no_room) {
    const xp_sum *sum = &self->kernel->sums->sums[step->index];
    xp_assembler *out = self->out;
    uint32_t last_key = step->slot + sum->rows->key_count;
    int distribution = xp_distribution_of(sum), map = self->kernel->row_maps[step->index];
    if (distribution >= 0) {
        load_slot(self, A, last_key + 1 + distribution);
        xp_emit_routine(out, "bucket_of");
        xp_emit_store(out, FRAME, SAVED_BUCKET, RESULT);
        xp_emit_immediate(out, BPF_RSH, RESULT, XP_SUM_BUCKET_BITS);
        xp_emit_immediate(out, BPF_LSH, RESULT, 1);
    }
    load_control(self, A, offsetof(xp_sum_control, side));
    if (distribution >= 0)
        xp_emit_registers(out, BPF_OR, A, RESULT);
    store_slot(self, last_key, A);

    xp_label found = xp_new_label(out);
    name_entry(self, map, step->slot);
    xp_emit_helper(out, BPF_FUNC_map_lookup_elem);
    xp_emit_jump_if(out, RESULT, BPF_JNE, 0, found);
    name_entry(self, map, step->slot);
    xp_emit_routine(out, "new_row");
    xp_emit_jump_if(out, RESULT, BPF_JEQ, 0, no_room);
    xp_place_label(out, found);
    xp_emit_registers(out, BPF_MOV, ROW, RESULT);
}

static void add_row(const generator *self, const xp_sum_step *step) {
    const xp_sum *sum = &self->kernel->sums->sums[step->index];
    uint32_t amounts = step->slot + sum->rows->key_count + 1, extras = 1 + sum->rows->field_count;
    xp_label done = xp_new_label(self->out);
    find_row(self, step, done);
    if (xp_distribution_of(sum) < 0) {
        xp_emit_constant(self->out, A, 1);
        xp_emit_atomic_add(self->out, ROW, 0, A, WORD);
    }
    for (uint32_t i = 0; i < sum->rows->field_count; i++) {
        xp_combine combine = sum->combines[i];
        if (combine == XP_MIN || combine == XP_MAX)
            keep_extreme(self, 1 + i, amounts + i, combine);
        else
            add_to_word(self, 1 + i, amounts + i);
        if (combine == XP_DISTRIBUTION) {
            keep_extreme(self, extras, amounts + i, XP_MIN);
            keep_extreme(self, extras + 1, amounts + i, XP_MAX);
            count_in_bucket(self, extras + 2);
        }
    }
    xp_place_label(self->out, done);
}

// Programs ----------------------------------------------------------------------------------------

// A span by thread is found without its key.
static bool is_unneeded(const generator *self, const xp_sum_program *program, uint32_t at) {
    const xp_sum_step *step = &program->steps[at];
    if (step->op != XP_SUM_TID)
        return false;
    const xp_sum_step *user = step + 1, *end = program->steps + program->count;
    while (user < end && user->slot > step->slot)
        user++;
    return user < end && user->slot == step->slot && is_span_op(user->op) &&
           self->kernel->sums->span_sets[user->index].by_thread;
}

static void translate(generator *self, const xp_sum_program *program) {
    xp_assembler *out = self->out;
    xp_label first = xp_new_label(out); // each step has a label, and so has the end
    for (uint32_t i = 0; i < program->count; i++)
        xp_new_label(out);
    for (uint32_t i = 0; i < program->count; i++) {
        const xp_sum_step *step = &program->steps[i];
        xp_place_label(out, first + i);
        if (step->op < XP_SUM_JUMP) {
            if (is_unneeded(self, program, i))
                continue;
            evaluate(self, step);
            store_slot(self, step->slot, RESULT);
        } else if (step->op == XP_SUM_JUMP) {
            xp_emit_jump(out, first + step->target);
        } else if (step->op <= XP_SUM_JUMP_UNLESS_ZERO) {
            load_slot(self, A, step->slot);
            int condition = step->op == XP_SUM_JUMP_IF_ZERO ? BPF_JEQ : BPF_JNE;
            xp_emit_jump_if(out, A, condition, 0, first + step->target);
        } else if (step->op <= XP_SUM_RETIME) {
            start_span(self, step);
        } else if (step->op == XP_SUM_END) {
            end_span(self, step->index, step->slot, first + step->target);
        } else if (step->op == XP_SUM_DROP) {
            drop_span(self, step);
        } else {
            add_row(self, step);
        }
    }
    xp_place_label(out, first + program->count);
}

static void end_thread_spans(generator *self) {
    const xp_sums *sums = self->kernel->sums;
    for (uint32_t i = 0; i < sums->span_set_count; i++) {
        if (!sums->span_sets[i].by_thread || !sums->span_sets[i].add_unfinished.count)
            continue;
        xp_label closed = xp_new_label(self->out);
        end_span(self, i, 0, closed);
        translate(self, &sums->span_sets[i].add_unfinished);
        xp_place_label(self->out, closed);
    }
}

static uint32_t slots_of(const xp_sums *sums, const xp_sum_program *program) {
    uint32_t most = 0;
    for (const xp_sum_step *step = program->steps; step < program->steps + program->count; step++) {
        uint32_t width = 1;
        if (is_span_op(step->op))
            width = xp_span_words(&sums->span_sets[step->index]);
        else if (step->op == XP_SUM_ADD)
            width = sums->sums[step->index].rows->key_count + 1;
        most = step->slot + width > most ? step->slot + width : most;
    }
    return most;
}

static uint32_t slots_to_end_threads(const xp_sums *sums) {
    uint32_t most = 0;
    for (const xp_span_set *set = sums->span_sets; set < sums->span_sets + sums->span_set_count;
         set++) {
        uint32_t own = xp_span_words(set), added = slots_of(sums, &set->add_unfinished);
        most = own > most ? own : most;
        most = added > most ? added : most;
    }
    return most;
}

static void look_up_state(const generator *self, uint64_t flags) {
    xp_emit_map(self->out, A, map_named(self, "thread_states"));
    xp_emit_registers(self->out, BPF_MOV, B, TASK);
    xp_emit_constant(self->out, C, 0);
    xp_emit_constant(self->out, D, (int64_t)flags);
    xp_emit_helper(self->out, BPF_FUNC_task_storage_get);
    xp_emit_registers(self->out, BPF_MOV, STATE, RESULT);
}

// Sets STATE if the program has one, and jumps unless the task is one that it counts. A state
// spares a busy thread the search for its mark.
static void admit_task(const generator *self, xp_label leave) {
    xp_assembler *out = self->out;
    xp_label admitted = xp_new_label(out);
    if (self->has_state && self->kernel->only_targets_have_state) {
        look_up_state(self, 0);
        xp_emit_jump_if(out, STATE, BPF_JNE, 0, admitted);
    }
    if (!self->source->system_wide && !is_fetched(self)) {
        call_on_task(self, "is_measured");
        xp_emit_jump_if(out, RESULT, BPF_JEQ, 0, leave);
    }
    if (self->has_state) {
        look_up_state(self, BPF_LOCAL_STORAGE_GET_F_CREATE);
        xp_emit_jump_if(out, STATE, BPF_JNE, 0, admitted);
        count_in_control(self, offsetof(xp_sum_control, no_room_for_spans));
        xp_emit_jump(out, leave);
    }
    xp_place_label(out, admitted);
}

static void find_task(const generator *self, xp_label leave) {
    xp_sum_trigger trigger = self->source->trigger;
    if (trigger == XP_ON_WAITING_THREAD || trigger == XP_ON_REMAINING_THREAD) {
        xp_emit_load(self->out, TASK, PAYLOAD, WORD, WORD); // of struct bpf_iter__task
        xp_emit_jump_if(self->out, TASK, BPF_JEQ, 0, leave);
    } else {
        xp_emit_helper(self->out, BPF_FUNC_get_current_task_btf);
        xp_emit_registers(self->out, BPF_MOV, TASK, RESULT);
    }
}

static void generate_body(generator *self, xp_label leave) {
    xp_sum_trigger trigger = self->source->trigger;
    if (trigger != XP_ON_REMAINING_THREAD) {
        load_control(self, A, offsetof(xp_sum_control, running));
        xp_emit_jump_if(self->out, A, BPF_JEQ, 0, leave);
    }
    find_task(self, leave);
    if (trigger == XP_ON_THREAD_EXIT || trigger == XP_ON_REMAINING_THREAD) {
        self->slot_count = slots_to_end_threads(self->kernel->sums);
        look_up_state(self, 0);
        xp_emit_jump_if(self->out, STATE, BPF_JEQ, 0, leave);
        end_thread_spans(self);
        return;
    }
    self->slot_count = slots_of(self->kernel->sums, &self->source->program);
    admit_task(self, leave);
    if (trigger == XP_ON_WAITING_THREAD) {
        call_on_task(self, "sleeps_in_call");
        xp_emit_jump_if(self->out, RESULT, BPF_JEQ, 0, leave);
    }
    translate(self, &self->source->program);
}

xp_error *xp_generate(const xp_kernel_sums *kernel, xp_kernel_program *program) {
    const xp_sum_source *source = &program->source;
    xp_assembler *out = &program->code;
    xp_assembler_deinit(out);
    *out = (xp_assembler){.routines = &kernel->routines};
    bool on_calls = source->trigger == XP_ON_SYSCALL_ENTER || source->trigger == XP_ON_SYSCALL_EXIT;
    generator self = {
        .kernel = kernel,
        .source = source,
        .out = out,
        .workspace = source->trigger == XP_ON_PROBE ? -1 : (int)(program - kernel->programs),
        .has_state = (on_calls && !source->system_wide) ||
                     xp_program_needs_state(kernel->sums, &source->program),
    };
    xp_label leave = xp_new_label(out), end = xp_new_label(out);
    xp_emit_registers(out, BPF_MOV, PAYLOAD, A);
    xp_emit_store(out, FRAME, SAVED_CONTEXT, A);
    if (is_fetched(&self)) {
        xp_emit_map(out, A, source->records);
        xp_emit_routine(out, "take_record");
        xp_emit_jump_if(out, RESULT, BPF_JEQ, 0, end);
        xp_emit_registers(out, BPF_MOV, PAYLOAD, RESULT);
    }
    generate_body(&self, leave);
    xp_place_label(out, leave);
    if (is_fetched(&self)) {
        xp_emit_registers(out, BPF_MOV, A, PAYLOAD);
        xp_emit_routine(out, "release_record");
    }
    xp_place_label(out, end);
    // A program on a perf event that returned 0 would hide the event from every other user of it.
    xp_emit_constant(out, RESULT, source->trigger == XP_ON_TRACEPOINT || is_fetched(&self));
    xp_emit_exit(out);
    return self.error;
}
