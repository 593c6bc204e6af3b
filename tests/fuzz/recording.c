// A recording, read in order as `script` does and then out of order as `report` does. A second part
// of the input is packed as its stored symbols.
#include <unistd.h>

#include "base/memory.h"
#include "fuzz.h"
#include "symbols/stored.h"
#include "xperf/calltree.h"
#include "xperf/collector.h"
#include "xperf/losses.h"
#include "xperf/printer.h"

static void append_stored(int fd, xp_bytes bytes, bool in_records) {
    XP_CLEANUP(xp_output_deinit) xp_output chunks = {.fd = -1};
    xp_output_write(&chunks, bytes.bytes, bytes.size);
    if (xp_stored_append(fd, &chunks, in_records))
        abort();
}

static xp_session *open_session(int fd) {
    // Nothing of this machine's takes part, so that a finding repeats elsewhere.
    xp_session_options options = {
        .symbols = {.symfs = "/nonexistent", .kallsyms = "/nonexistent", .offline = true}};
    xp_session *session = NULL;
    XP_AUTOFREE char *path = xp_format("/proc/self/fd/%d", fd);
    xp_error_free(xp_session_open(path, -1, &options, &session));
    return session;
}

static void print_rows(xp_session *session, bool call_chain) {
    xp_printer *printer = xp_printer_new(session, &(xp_printer_options){0});
    xp_line_style style = {.fields = 2 * XP_LINE_CODE_PAGE_SIZE - 1,
                           .call_chain = call_chain,
                           .inlines = true,
                           .names_addr = true,
                           .label = "event"};
    for (size_t i = 0; i < xp_session_recording(session)->event_count; i++)
        xp_printer_style(printer, i, &style);
    for (uint32_t type = 1; type < 128; type++)
        xp_session_select_record(session, type, true);
    for (xp_batch batch = {0}; !batch.ended;) {
        xp_output text;
        xp_output_init(&text, -1);
        xp_session_next(session, &batch);
        xp_printer_print(printer, batch.rows, batch.count, &text);
        xp_output_deinit(&text);
    }
    xp_printer_free(printer);
}

// The keys after the event's are a location and a stack.
static void merge_stacks(xp_session *session, const xp_hist *hist) {
    xp_session_symbolise(session, XP_NAMES_AND_INLINES);
    uint32_t count = xp_session_location_count(session) + 1;
    XP_AUTOFREE uint32_t *frames = xp_alloc(count, sizeof *frames);
    for (uint32_t id = 1; id < count; id++)
        xp_session_function_name(session, frames[id] = xp_session_function_of(session, id));
    xp_calltree *tree = xp_calltree_new();
    xp_frame_map map = {session, frames, .inlines = true};
    XP_AUTOFREE uint32_t *roots = xp_alloc(hist->count, sizeof *roots);
    for (uint32_t i = 0; i < hist->count; i++)
        roots[i] = 1 + i % 2;
    xp_calltree_add_rows(tree, &map, hist, 1, 2, roots);
    xp_calltree_free(tree);
}

static void collect(xp_session *session) {
    static const xp_fact_column of_samples[] = {{.fact = XP_FACT_LOCATION},
                                                {.fact = XP_FACT_STACK},
                                                {.fact = XP_FACT_THREAD},
                                                {.fact = XP_FACT_DATA_LOCATION},
                                                {.fact = XP_FACT_TIME, .step = 1000}},
                                of_branches[] = {{.fact = XP_FACT_BRANCH_FROM},
                                                 {.fact = XP_FACT_BLOCK_START}},
                                fields[] = {{.fact = XP_FACT_PERIOD}, {.fact = XP_FACT_COST}};
    static const xp_combine combine[] = {XP_SUM, XP_DISTRIBUTION};
    xp_plan plans[] = {{XP_ROW_PER_SAMPLE, xp_hist_new(6, 2, combine), of_samples, fields},
                       {XP_ROW_PER_BRANCH, xp_hist_new(3, 2, combine), of_branches, fields},
                       {XP_ROW_PER_BLOCK, xp_hist_new(3, 2, combine), of_branches, fields}};
    xp_collector *collector = xp_collector_new(session, plans, XP_LENGTH(plans));
    while (xp_collector_step(collector))
        continue;
    xp_collector_flush(collector);
    xp_collector_free(collector);
    merge_stacks(session, plans[0].hist);
    for (size_t i = 0; i < XP_LENGTH(plans); i++)
        xp_hist_free(plans[i].hist);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    xp_bytes file = {bytes, size}, stored = split_input(&file);
    int fd = memory_file(file);
    if (stored.size)
        append_stored(fd, stored, size % 2);
    xp_session *session = open_session(fd);
    if (session) {
        free(xp_session_find_losses(session, &(size_t){0}));
        print_rows(session, size / 8 % 2);
        xp_session_close(session);
        session = open_session(fd);
        collect(session);
        xp_session_close(session);
    }
    close(fd);
    return 0;
}
