// A TRACING_DATA section, then a payload for its tracepoint number 1.
#include <pthread.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>

#include "fuzz.h"
#include "xperf/tracepoints.h"

// libtraceevent runs in a child so that it may crash, which is no finding.
static void let_child_crash(void) {
    __sanitizer_set_death_callback(NULL);
    for (int number = 1; number < SIGSYS; number++)
        signal(number, SIG_DFL);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    return pthread_atfork(NULL, NULL, let_child_crash);
}

static void print_payload(const xp_tracepoint *tracepoint, xp_bytes raw) {
    xp_output text;
    xp_output_init(&text, -1);
    xp_tracepoint_print(tracepoint, raw.bytes, raw.size, NULL, &text);
    for (uint32_t i = 0; i < tracepoint->field_count; i++) {
        const xp_trace_field *field = &tracepoint->fields[i];
        uint64_t value;
        size_t length;
        const char *bytes = xp_trace_field_bytes(field, raw.bytes, raw.size, &length);
        if (bytes)
            xp_output_write(&text, bytes, length);
        if (field->kind == XP_TRACE_NUMBER &&
            xp_trace_field_number(field, raw.bytes, raw.size, &value))
            xp_tracepoint_print_value(tracepoint, field, value, &text);
    }
    xp_output_deinit(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    xp_bytes section = {bytes, size}, raw = split_input(&section);
    xp_tracepoints *tracepoints = NULL;
    xp_error_free(xp_tracepoints_parse(section.bytes, section.size, &tracepoints));
    const xp_tracepoint *tracepoint = xp_tracepoints_find(tracepoints, 1);
    if (tracepoint)
        print_payload(tracepoint, raw);
    xp_tracepoints_free(tracepoints);
    return 0;
}
