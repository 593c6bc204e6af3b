#include "perfdata/decode.h"

#include "perfdata/format.h"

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
                           read_format & PERF_FORMAT_ID ? xp_load64(read + 8 * id) : 0};
}

static inline uint64_t word_if(xp_cursor *cursor, uint64_t present) {
    return present ? xp_cursor_u64(cursor) : 0;
}

static inline void decode_task(xp_cursor *cursor, uint64_t type, xp_sample *sample) {
    if (type & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)xp_cursor_u32(cursor);
        sample->tid = (int32_t)xp_cursor_u32(cursor);
    }
    sample->time = word_if(cursor, type & PERF_SAMPLE_TIME);
}

static inline void decode_origin(xp_cursor *cursor, uint64_t type, xp_sample *sample) {
    if (type & PERF_SAMPLE_ID)
        sample->id = xp_cursor_u64(cursor);
    word_if(cursor, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = (int32_t)xp_cursor_u32(cursor);
        xp_cursor_u32(cursor);
    }
}

static const uint8_t *decode_registers(xp_cursor *cursor, uint64_t mask, uint8_t *abi) {
    *abi = xp_cursor_u64(cursor);
    return *abi ? xp_cursor_array(cursor, __builtin_popcountll(mask), 8) : NULL;
}

// The fields that most recordings lack.
static bool decode_rest(const xp_recorded_event *event, xp_cursor cursor, xp_sample *sample) {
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

static inline bool decode_sample(const xp_recorded_event *event, xp_cursor cursor,
                                 xp_sample *sample) {
    uint64_t type = event->sample_type;
    sample->id = word_if(&cursor, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = word_if(&cursor, type & PERF_SAMPLE_IP);
    decode_task(&cursor, type, sample);
    sample->addr = word_if(&cursor, type & PERF_SAMPLE_ADDR);
    decode_origin(&cursor, type, sample);
    sample->period = type & PERF_SAMPLE_PERIOD ? xp_cursor_u64(&cursor) : event->period;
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

bool xp_decode(const xp_header *header, const uint8_t *record, xp_sample *sample) {
    // A copy compiles to vector moves, where zeroing this much becomes a slow string instruction.
    static const xp_sample blank = {.pid = -1, .tid = -1, .cpu = -1};
    const xp_sample *volatile opaque = &blank;
    *sample = *opaque;
    sample->record = record;
    sample->type = xp_record_type(record);
    sample->misc = xp_load16(record + 4);
    sample->size = xp_record_size(record);
    if (sample->type >= XP_RECORD_ATTR)
        return true;
    bool is_sample = sample->type == PERF_RECORD_SAMPLE;
    int index = xp_header_event_of(header, record, sample->size, is_sample);
    if (index == XP_NO_EVENT)
        return !is_sample;
    const xp_recorded_event *event = &header->recording.events[sample->event = index];
    xp_cursor cursor = xp_record_body(record);
    if (is_sample)
        return decode_sample(event, cursor, sample);
    size_t trailer = header->offsets[index].other_size;
    if (trailer && trailer <= xp_cursor_left(&cursor)) {
        cursor.at = cursor.end - trailer;
        decode_task(&cursor, event->sample_type, sample);
        decode_origin(&cursor, event->sample_type, sample);
        if (event->sample_type & PERF_SAMPLE_IDENTIFIER)
            sample->id = xp_cursor_u64(&cursor);
    }
    return true;
}
