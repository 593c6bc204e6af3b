// Interprets the programs of declared sums on samples.
#include "sums/sums.h"

#include <string.h>

#include "base/memory.h"
#include "sums/values.h"
#include "xperf/compat.h"

// What a program runs on. With no session, it is made up and says itself what its task is.
typedef struct event {
    xp_sample *sample;
    xp_session *session;
    const char *comm;
    bool is_32_bit, hidden;
} event;

xp_sums *xp_sums_new(xp_span_set *span_sets, uint32_t span_set_count, xp_sum *sums,
                     uint32_t sum_count) {
    xp_sums *self = xp_alloc(1, sizeof *self);
    *self = (xp_sums){.span_sets = span_sets,
                      .span_set_count = span_set_count,
                      .sums = sums,
                      .sum_count = sum_count,
                      .open = xp_alloc(span_set_count + 1, sizeof *self->open)};
    for (uint32_t i = 0; i < span_set_count; i++)
        self->open[i].set = &span_sets[i];
    return self;
}

void xp_sums_free(xp_sums *sums) {
    for (uint32_t i = 0; i < sums->span_set_count; i++)
        xp_open_spans_clear(&sums->open[i]);
    free(sums->open);
    xp_map_deinit(&sums->texts);
    xp_arena_deinit(&sums->text_bytes);
    xp_map_deinit(&sums->followed);
    free(sums);
}

uint64_t xp_sums_intern(xp_sums *sums, const char *text, size_t length) {
    length = length < XP_SUM_TEXT_BYTES ? length : XP_SUM_TEXT_BYTES - 1;
    uint64_t hash = 0;
    for (size_t at = 0; at <= length; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, text + at, length - at < sizeof word ? length - at : sizeof word);
        hash = xp_text_mix(hash, word);
    }
    uint64_t id = xp_text_id(hash);
    if (!xp_map_find(&sums->texts, id))
        xp_map_ensure(&sums->texts, id)->pointer = xp_arena_copy(&sums->text_bytes, text, length);
    return id;
}

int64_t xp_sums_text_id(xp_sums *sums, const char *text) {
    return (int64_t)xp_sums_intern(sums, text, strlen(text));
}

const char *xp_sums_text(const xp_sums *sums, int64_t id) {
    const xp_map_entry *entry = xp_map_find(&sums->texts, id);
    return entry ? entry->pointer : NULL;
}

void xp_sums_follow(xp_sums *sums, uint32_t id, bool followed) {
    sums->follows_some = true;
    if (followed)
        xp_map_ensure(&sums->followed, id);
    else if (xp_map_find(&sums->followed, id))
        xp_map_remove(&sums->followed, id);
}

void xp_sums_follow_none(xp_sums *sums) {
    sums->follows_some = true;
    xp_map_deinit(&sums->followed);
}

static inline uint64_t number_of(const xp_trace_field *field, const xp_sample *sample) {
    uint64_t value = 0;
    if (field->size == sizeof value && !field->swap &&
        field->offset + sizeof value <= sample->raw_size)
        memcpy(&value, sample->raw + field->offset, sizeof value);
    else
        xp_trace_field_number(field, sample->raw, sample->raw_size, &value);
    return value;
}

static uint64_t text_of(xp_sums *sums, const xp_trace_field *field, const xp_sample *sample) {
    size_t length;
    const char *text = xp_trace_field_bytes(field, sample->raw, sample->raw_size, &length);
    return text ? xp_sums_intern(sums, text, length) : 0;
}

static uint64_t file_of(xp_sums *sums, const xp_trace_field *field, const xp_sample *sample,
                        uint64_t descriptor) {
    size_t length = 0;
    const char *name =
        field->size ? xp_trace_field_bytes(field, sample->raw, sample->raw_size, &length) : NULL;
    return length ? xp_sums_intern(sums, name, length) : xp_unnamed_file(descriptor);
}

static inline uint64_t comm_of(xp_sums *sums, const event *taken) {
    if (!taken->session)
        return xp_sums_text_id(sums, taken->comm);
    // The session's ids for strings change when it is renewed, so the text has to confirm a hit.
    uint32_t string = taken->sample->comm;
    const char *comm = xp_session_string(taken->session, string);
    xp_known_comm *known = &sums->comms[string % XP_KNOWN_COMMS];
    if (!known->text || strcmp(known->text, comm) != 0) {
        known->id = xp_sums_text_id(sums, comm);
        known->text = xp_sums_text(sums, known->id);
    }
    return known->id;
}

static inline uint64_t stack_of(const event *taken) {
    if (taken->hidden)
        return 0;
    return !taken->session ? taken->sample->stack
                           : xp_session_stack_of(taken->session, taken->sample);
}

static inline uint64_t syscall_of(const event *taken, uint64_t number) {
    bool is_32_bit = !taken->session ? taken->is_32_bit : xp_sample_is_32_bit(taken->sample);
    return (uint32_t)number | (uint64_t)is_32_bit << XP_COMPAT_SYSCALL;
}

static inline bool is_one_of(const int64_t *set, size_t count, int64_t value) {
    for (; count > 1; count -= count / 2)
        set += set[count / 2] <= value ? count / 2 : 0;
    return count && *set == value;
}

static inline void cut_span(xp_open_spans *open, uint64_t *span) {
    xp_open_spans_remove(open, span);
    open->set->counts.cut++;
}

static inline void start_span(xp_open_spans *open, xp_sum_op op, uint64_t *slots,
                              const event *taken) {
    uint32_t time_at = open->set->key_count;
    uint64_t *span = xp_open_spans_find(open, slots);
    slots[time_at] = taken->sample->time;
    if (span && op == XP_SUM_START)
        return;
    if (taken->hidden) {
        if (span)
            cut_span(open, span);
    } else if (!span) {
        xp_open_spans_add(open, slots);
    } else if (op == XP_SUM_RETIME) {
        span[time_at] = slots[time_at];
    } else {
        memcpy(span, slots, xp_span_words(open->set) * sizeof *span);
    }
}

// Takes a span out, and leaves its duration and its values in the slots after its keys.
static inline void take_span(xp_open_spans *open, uint64_t *span, uint64_t *slots, uint64_t time) {
    uint32_t time_at = open->set->key_count;
    slots[time_at] = time > span[time_at] ? time - span[time_at] : 0;
    for (uint32_t i = 1; i <= open->set->kept_count; i++)
        slots[time_at + i] = span[time_at + i];
    xp_open_spans_remove(open, span);
}

static inline bool end_span(xp_open_spans *open, uint64_t *slots, const event *taken) {
    uint64_t *span = xp_open_spans_find(open, slots);
    if (span && taken->hidden)
        cut_span(open, span);
    else if (span)
        take_span(open, span, slots, taken->sample->time);
    return span && !taken->hidden;
}

static inline void drop_span(xp_open_spans *open, const uint64_t *keys) {
    uint64_t *span = xp_open_spans_find(open, keys);
    if (span)
        xp_open_spans_remove(open, span);
}

static inline void add_row(xp_hist *rows, const uint64_t *slots) {
    xp_cell amounts[XP_SUM_SLOTS];
    for (uint32_t i = 0; i < rows->field_count; i++)
        amounts[i] = xp_signed_cell((int64_t)slots[rows->key_count + 1 + i]);
    xp_hist_add(rows, slots, amounts);
}

static inline int64_t right_of(const xp_sum_step *step, const uint64_t *slots) {
    return step->index ? (int64_t)slots[step->index] : step->number;
}

static inline int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static void run(xp_sums *sums, const xp_sum_program *program, const event *taken, uint64_t *slots) {
    const xp_sample *sample = taken->sample;
    for (uint32_t next = 0; next < program->count;) {
        const xp_sum_step *step = &program->steps[next++];
        uint64_t *slot = &slots[step->slot];
        const int64_t *left = (const int64_t *)slot;
        // clang-format off
        switch (step->op) {
        case XP_SUM_CONSTANT: *slot = step->number; break;
        case XP_SUM_COPY: *slot = slots[step->index]; break;
        case XP_SUM_NUMBER: *slot = number_of(&step->field, sample); break;
        case XP_SUM_TEXT: *slot = text_of(sums, &step->field, sample); break;
        case XP_SUM_SYSCALL: *slot = syscall_of(taken, number_of(&step->field, sample)); break;
        case XP_SUM_COMM: *slot = comm_of(sums, taken); break;
        case XP_SUM_PID: *slot = sample->pid; break;
        case XP_SUM_TID: *slot = sample->tid; break;
        case XP_SUM_CPU: *slot = sample->cpu; break;
        case XP_SUM_PERIOD: *slot = sample->period; break;
        case XP_SUM_PLACE: *slot = taken->hidden ? 0 : sample->location; break;
        case XP_SUM_STACK: *slot = stack_of(taken); break;

        case XP_SUM_FILE: *slot = file_of(sums, &step->field, sample, *slot); break;
        case XP_SUM_FOLLOWS: *slot = !sums->follows_some || xp_map_find(&sums->followed, *slot); break;
        case XP_SUM_ONE_OF: *slot = is_one_of(step->set, step->index, *left); break;

        case XP_SUM_LEAST: *slot = least(*left, right_of(step, slots)); break;
        case XP_SUM_GREATEST: *slot = greatest(*left, right_of(step, slots)); break;
        case XP_SUM_PLUS: *slot += right_of(step, slots); break;
        case XP_SUM_MINUS: *slot -= right_of(step, slots); break;
        case XP_SUM_TIMES: *slot *= right_of(step, slots); break;
        case XP_SUM_DIVIDE: *slot = xp_quotient(*left, right_of(step, slots)); break;
        case XP_SUM_REMAINDER: *slot = xp_remainder(*left, right_of(step, slots)); break;
        case XP_SUM_AND: *slot &= right_of(step, slots); break;
        case XP_SUM_OR: *slot |= right_of(step, slots); break;
        case XP_SUM_SHIFT_LEFT: *slot <<= right_of(step, slots) & 63; break;
        case XP_SUM_SHIFT_RIGHT: *slot >>= right_of(step, slots) & 63; break;
        case XP_SUM_EQUAL: *slot = *left == right_of(step, slots); break;
        case XP_SUM_UNEQUAL: *slot = *left != right_of(step, slots); break;
        case XP_SUM_LESS: *slot = *left < right_of(step, slots); break;
        case XP_SUM_AT_MOST: *slot = *left <= right_of(step, slots); break;
        case XP_SUM_GREATER: *slot = *left > right_of(step, slots); break;
        case XP_SUM_AT_LEAST: *slot = *left >= right_of(step, slots); break;

        case XP_SUM_JUMP: next = step->target; break;
        case XP_SUM_JUMP_IF_ZERO: next = *slot ? next : step->target; break;
        case XP_SUM_JUMP_UNLESS_ZERO: next = *slot ? step->target : next; break;

        case XP_SUM_RESTART:
        case XP_SUM_START:
        case XP_SUM_RETIME: start_span(&sums->open[step->index], step->op, slot, taken); break;
        case XP_SUM_END: next = end_span(&sums->open[step->index], slot, taken) ? next : step->target; break;
        case XP_SUM_DROP: drop_span(&sums->open[step->index], slot); break;
        case XP_SUM_ADD: if (!taken->hidden) add_row(sums->sums[step->index].rows, slot); break;
        }
        // clang-format on
    }
}

void xp_sums_take(xp_sums *sums, const xp_sum_program *program, xp_session *session,
                  xp_sample *sample, bool hidden) {
    uint64_t slots[XP_SUM_SLOTS];
    run(sums, program, &(event){sample, session, .comm = "", .hidden = hidden}, slots);
}

void xp_sums_take_made_up(xp_sums *sums, const xp_sum_program *program, xp_made_up_event *made_up) {
    uint64_t slots[XP_SUM_SLOTS];
    event taken = {&made_up->sample, .comm = made_up->comm, .is_32_bit = made_up->is_32_bit};
    run(sums, program, &taken, slots);
}

void xp_sums_lose_spans(xp_sums *sums) {
    for (uint32_t i = 0; i < sums->span_set_count; i++) {
        sums->span_sets[i].counts.lost += sums->open[i].count;
        xp_open_spans_clear(&sums->open[i]);
    }
}

static uint64_t *span_of_thread(const xp_open_spans *open, int32_t tid) {
    return open->set->by_thread ? xp_open_spans_find(open, &(uint64_t){tid}) : NULL;
}

void xp_sums_move_thread(xp_sums *sums, int32_t old_tid, int32_t new_tid) {
    for (uint32_t i = 0; i < sums->span_set_count; i++) {
        xp_open_spans *open = &sums->open[i];
        uint64_t *span = span_of_thread(open, old_tid), moved[XP_SUM_SLOTS];
        if (!span)
            continue;
        memcpy(moved, span, xp_span_words(open->set) * sizeof *span);
        xp_open_spans_remove(open, span);
        moved[0] = new_tid;
        drop_span(open, moved);
        xp_open_spans_add(open, moved);
    }
}

static void end_unfinished(xp_sums *sums, xp_open_spans *open, uint64_t *span, uint64_t time) {
    uint64_t slots[XP_SUM_SLOTS];
    take_span(open, span, slots, time);
    run(sums, &open->set->add_unfinished, &(event){&(xp_sample){0}, .comm = ""}, slots);
}

void xp_sums_end_thread(xp_sums *sums, int32_t tid, uint64_t time, bool hidden) {
    for (uint32_t i = 0; i < sums->span_set_count; i++) {
        xp_open_spans *open = &sums->open[i];
        uint64_t *span = span_of_thread(open, tid);
        if (span && hidden)
            cut_span(open, span);
        else if (span)
            end_unfinished(sums, open, span, time);
    }
}

void xp_sums_finish(xp_sums *sums, uint64_t time) {
    for (uint32_t i = 0; i < sums->span_set_count; i++) {
        xp_open_spans *open = &sums->open[i];
        while (open->count)
            end_unfinished(sums, open, xp_open_span_at(open, open->count - 1), time);
    }
}
