#include "perfdata/swap.h"

#include "base/memory.h"
#include "perfdata/decode.h"
#include "perfdata/format.h"
#include "perfdata/swap_fields.h"

// As xp_swap_layout takes them.
static const char *const layouts[] = {
    [PERF_RECORD_MMAP] = "44888",
    [PERF_RECORD_LOST] = "88",
    [PERF_RECORD_COMM] = "44",
    [PERF_RECORD_EXIT] = "44448",
    [PERF_RECORD_THROTTLE] = "888",
    [PERF_RECORD_UNTHROTTLE] = "888",
    [PERF_RECORD_FORK] = "44448",
    [PERF_RECORD_READ] = "448*",
    [PERF_RECORD_MMAP2] = "44888448844",
    [PERF_RECORD_AUX] = "888",
    [PERF_RECORD_ITRACE_START] = "44",
    [PERF_RECORD_LOST_SAMPLES] = "8",
    [PERF_RECORD_SWITCH_CPU_WIDE] = "44",
    [PERF_RECORD_NAMESPACES] = "448*",
    [PERF_RECORD_KSYMBOL] = "8422",
    [PERF_RECORD_BPF_EVENT] = "224",
    [PERF_RECORD_CGROUP] = "8",
    [XP_RECORD_CALLCHAIN_DEFERRED] = "8*",
    [XP_RECORD_BUILD_ID] = "4",
    [XP_RECORD_ID_INDEX] = "8*",
    [XP_RECORD_STAT_CONFIG] = "8*",
    [XP_RECORD_STAT] = "844888",
    [XP_RECORD_STAT_ROUND] = "88",
    [XP_RECORD_TIME_CONV] = "88888",
};

static void swap_present(xp_cursor *cursor, uint64_t type, uint64_t fields) {
    xp_swap_words(cursor, __builtin_popcountll(type & fields));
}

static void swap_pair(xp_cursor *cursor, uint64_t type, uint64_t field) {
    xp_swap_layout(cursor, type & field ? "44" : "");
}

static void swap_sample(const xp_recorded_event *event, xp_cursor *cursor) {
    uint64_t type = event->sample_type;
    swap_present(cursor, type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP);
    swap_pair(cursor, type, PERF_SAMPLE_TID);
    swap_present(cursor, type,
                 PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
    swap_pair(cursor, type, PERF_SAMPLE_CPU);
    swap_present(cursor, type, PERF_SAMPLE_PERIOD);
    if (type & PERF_SAMPLE_READ) {
        uint64_t first = xp_swap_field(cursor, 8);
        xp_swap_words(cursor, xp_read_words(event->read_format, first) - 1);
    }
    if (type & PERF_SAMPLE_CALLCHAIN)
        xp_swap_words(cursor, xp_swap_field(cursor, 8));
    if (type & PERF_SAMPLE_RAW)
        xp_cursor_take(cursor, xp_swap_field(cursor, 4));
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t count = xp_swap_field(cursor, 8);
        swap_present(cursor, event->branch_sample_type, PERF_SAMPLE_BRANCH_HW_INDEX);
        for (uint64_t i = 0; i < count && !cursor->overrun; i++) {
            xp_swap_words(cursor, 2);
            xp_swap_bit_fields(cursor, "1111@4243");
        }
        xp_swap_words(cursor, event->branch_sample_type & XP_BRANCH_COUNTERS ? count : 0);
    }
    if (type & PERF_SAMPLE_REGS_USER && xp_swap_field(cursor, 8))
        swap_present(cursor, event->user_regs_mask, UINT64_MAX);
    if (type & PERF_SAMPLE_STACK_USER)
        xp_cursor_take(cursor, xp_swap_field(cursor, 8));
    xp_swap_words(cursor, UINT64_MAX);
}

static void swap_sample_id(uint64_t type, xp_cursor *cursor) {
    swap_pair(cursor, type, PERF_SAMPLE_TID);
    swap_present(cursor, type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
    swap_pair(cursor, type, PERF_SAMPLE_CPU);
    swap_present(cursor, type, PERF_SAMPLE_IDENTIFIER);
}

// The id tells which event's layout applies, so it is turned round for a moment.
static int event_of(const xp_header *header, uint8_t *record, size_t size, bool is_sample) {
    if (!header->recording.event_count)
        return XP_NO_EVENT;
    size_t offset = is_sample ? header->offsets->sample_id : header->offsets->other_id;
    xp_cursor id = xp_cursor_over(record, size, false);
    xp_cursor_take(&id, is_sample && offset ? offset : size - offset);
    xp_cursor again = id;
    xp_swap_field(&id, 8);
    int event = xp_header_event_of(header, record, size, is_sample);
    xp_swap_field(&again, 8);
    return event;
}

void xp_swap_record(const xp_header *header, uint8_t *record, size_t size) {
    xp_cursor cursor = xp_cursor_over(record, size, false);
    uint32_t type = xp_swap_field(&cursor, 4);
    uint16_t misc = xp_swap_field(&cursor, 2);
    xp_swap_field(&cursor, 2);
    int event = type < XP_RECORD_ATTR ? event_of(header, record, size, type == PERF_RECORD_SAMPLE)
                                      : XP_NO_EVENT;
    if (event != XP_NO_EVENT && type == PERF_RECORD_SAMPLE) {
        swap_sample(&header->recording.events[event], &cursor);
        return;
    }
    size_t trailer = event == XP_NO_EVENT ? 0 : header->offsets[event].other_size;
    xp_cursor body = xp_cursor_slice(&cursor, xp_cursor_left(&cursor) - trailer);
    if (type == PERF_RECORD_MMAP2 && misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        xp_swap_layout(&body, "44888---44");
    else if (type < XP_LENGTH(layouts) && layouts[type])
        xp_swap_layout(&body, layouts[type]);
    if (trailer)
        swap_sample_id(header->recording.events[event].sample_type, &cursor);
}
