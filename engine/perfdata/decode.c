#include "perfdata/decode.h"

static unsigned time_words(uint64_t read_format) {
    return !!(read_format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
           !!(read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
}

static unsigned member_words(uint64_t read_format) {
    return 1 + !!(read_format & PERF_FORMAT_ID) + !!(read_format & XP_FORMAT_LOST);
}

uint64_t xp_read_words(uint64_t read_format, uint64_t first) {
    if (!(read_format & PERF_FORMAT_GROUP))
        return time_words(read_format) + member_words(read_format);
    uint64_t members = first < UINT16_MAX ? first : UINT16_MAX;
    return 1 + time_words(read_format) + members * member_words(read_format);
}

size_t xp_read_count(uint64_t read_format, const uint8_t *read) {
    return read_format & PERF_FORMAT_GROUP ? xp_load64(read) : 1;
}

xp_read_value xp_read_member(uint64_t read_format, const uint8_t *read, size_t member) {
    size_t value = 0, id = 1 + time_words(read_format);
    if (read_format & PERF_FORMAT_GROUP) {
        value = id + member * member_words(read_format);
        id = value + 1;
    }
    return (xp_read_value){xp_load64(read + 8 * value),
                           read_format & PERF_FORMAT_ID ? xp_load64(read + 8 * id) : 0, value};
}

static inline uint64_t word_if(xp_cursor *cursor, uint64_t present) {
    return present ? xp_cursor_u64(cursor) : 0;
}

static const uint8_t *decode_registers(xp_cursor *cursor, uint64_t mask, uint8_t *abi) {
    *abi = xp_cursor_u64(cursor);
    return *abi ? xp_cursor_array(cursor, __builtin_popcountll(mask), 8) : NULL;
}

// The fields that most recordings lack.
static inline bool decode_rest(const xp_recorded_event *event, xp_cursor cursor,
                               xp_sample *sample) {
    uint64_t type = event->sample_type;
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t count = xp_cursor_u64(&cursor);
        sample->branch_count = count;
        word_if(&cursor, event->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
        sample->branches = xp_cursor_array(&cursor, count, sizeof(xp_branch));
        if (event->branch_sample_type & XP_BRANCH_COUNTERS)
            xp_cursor_array(&cursor, count, 8);
    }
    if (type & PERF_SAMPLE_REGS_USER)
        sample->user_regs =
            decode_registers(&cursor, event->user_regs_mask, &sample->user_regs_abi);
    if (type & PERF_SAMPLE_STACK_USER) {
        uint64_t room = xp_cursor_u64(&cursor);
        sample->user_stack = xp_cursor_take(&cursor, room);
        uint64_t used = word_if(&cursor, room);
        sample->user_stack_size = used < room ? used : room;
    }
    uint64_t weight = word_if(&cursor, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
    sample->weight1 = weight;
    if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
        sample->weight1 = (uint32_t)weight;
        sample->weight2 = weight >> 32;
        sample->weight3 = weight >> 48;
    }
    sample->data_src = word_if(&cursor, type & PERF_SAMPLE_DATA_SRC);
    sample->transaction = word_if(&cursor, type & PERF_SAMPLE_TRANSACTION);
    if (type & PERF_SAMPLE_REGS_INTR)
        sample->intr_regs =
            decode_registers(&cursor, event->intr_regs_mask, &sample->intr_regs_abi);
    sample->phys_addr = word_if(&cursor, type & PERF_SAMPLE_PHYS_ADDR);
    sample->cgroup = word_if(&cursor, type & PERF_SAMPLE_CGROUP);
    sample->data_page_size = word_if(&cursor, type & PERF_SAMPLE_DATA_PAGE_SIZE);
    sample->code_page_size = word_if(&cursor, type & PERF_SAMPLE_CODE_PAGE_SIZE);
    return !cursor.overrun;
}

bool xp_decode_varying(const xp_recorded_event *event, size_t from, xp_sample *sample) {
    xp_cursor cursor = xp_cursor_over(sample->record + from, sample->size - from, false);
    uint64_t type = event->sample_type;
    if (type & PERF_SAMPLE_READ) {
        sample->read = cursor.at;
        uint64_t first = xp_cursor_u64(&cursor);
        xp_cursor_array(&cursor, xp_read_words(event->read_format, first) - 1, 8);
    }
    if (type & PERF_SAMPLE_CALLCHAIN) {
        uint64_t count = xp_cursor_u64(&cursor);
        sample->chain_count = count;
        sample->chain = xp_cursor_array(&cursor, count, 8);
    }
    if (type & PERF_SAMPLE_RAW) {
        sample->raw_size = xp_cursor_u32(&cursor);
        sample->raw = xp_cursor_take(&cursor, sample->raw_size);
    }
    if (type & ~(uint64_t)(PERF_SAMPLE_IDENTIFIER | (PERF_SAMPLE_BRANCH_STACK - 1)))
        return decode_rest(event, cursor, sample);
    return !cursor.overrun;
}

void xp_decode_clear(xp_sample *sample) {
    *sample = (xp_sample){.pid = -1, .tid = -1, .cpu = -1};
}

static void decode_sample_id(uint64_t type, xp_cursor cursor, xp_sample *sample) {
    if (type & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)xp_cursor_u32(&cursor);
        sample->tid = (int32_t)xp_cursor_u32(&cursor);
    }
    sample->time = word_if(&cursor, type & PERF_SAMPLE_TIME);
    sample->id = word_if(&cursor, type & PERF_SAMPLE_ID);
    word_if(&cursor, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = (int32_t)xp_cursor_u32(&cursor);
        xp_cursor_u32(&cursor);
    }
    if (type & PERF_SAMPLE_IDENTIFIER)
        sample->id = xp_cursor_u64(&cursor);
}

void xp_decode_other(const xp_header *header, const uint8_t *record, xp_sample *sample) {
    xp_decode_clear(sample);
    sample->record = record;
    memcpy(&sample->type, record, sizeof(struct perf_event_header));
    if (sample->type >= XP_RECORD_ATTR)
        return;
    int index = xp_header_event_of(header, record, sample->size, false);
    if (index == XP_NO_EVENT)
        return;
    sample->event = index;
    xp_cursor body = xp_record_body(record);
    size_t trailer = header->offsets[index].other_size;
    if (trailer && xp_cursor_take(&body, xp_cursor_left(&body) - trailer))
        decode_sample_id(header->recording.events[index].sample_type, body, sample);
}
