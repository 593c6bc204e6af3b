// A sample's line, field by field. The columns are those of perf 7.
#include "text/printer.h"

#include <linux/perf_event.h>
#include <time.h>

#include "base/memory.h"

enum { COMM_WIDTH = 16, ID_WIDTH = 7, NS_PER_SECOND = 1000000000 };

xp_printer *xp_printer_new(xp_session *session, const xp_printer_options *options) {
    xp_printer *printer = xp_alloc(1, sizeof *printer);
    xp_session_ignore_bounds(session);
    printer->session = session;
    printer->options = *options;
    xp_output_init(&printer->scratch, -1);
    return printer;
}

void xp_printer_free(xp_printer *printer) {
    xp_printer_forget_places(printer);
    xp_output_deinit(&printer->scratch);
    free(printer->looks.items);
    free(printer->events.items);
    free(printer);
}

void xp_printer_style(xp_printer *printer, uint32_t event, const xp_line_style *style) {
    while (printer->events.count <= event)
        *XP_APPEND(printer->events) = (xp_printer_event){0};
    printer->events.items[event] = (xp_printer_event){.style = *style,
                                                      .label_size = strlen(style->label),
                                                      .look = xp_printer_look(printer, style)};
}

static inline void put_signed(xp_output *output, int32_t value, int width, char pad) {
    if (value >= 0)
        xp_put_number(output, value, 10, width, pad);
    else
        xp_put_format(output, pad == '0' ? "%0*d" : "%*d", width, value);
}

void xp_print_misc(const xp_sample *row, xp_output *output) {
    // perf tests each privilege level as if it were a mask.
    static const char *const modes[8] = {"", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg"};
    const char *mode = modes[row->misc & PERF_RECORD_MISC_CPUMODE_MASK], *mark = "";
    if (row->misc & PERF_RECORD_MISC_MMAP_DATA) { // one bit, with a meaning for each type
        if (row->type == PERF_RECORD_MMAP || row->type == PERF_RECORD_MMAP2)
            mark = "M";
        else if (row->type == PERF_RECORD_COMM)
            mark = "E";
        else if (row->type == PERF_RECORD_SWITCH || row->type == PERF_RECORD_SWITCH_CPU_WIDE)
            mark = row->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S";
    }
    xp_put_format(output, "%s%-*s ", mode, 5 - (int)strlen(mode), mark);
}

static inline void put_fraction(const xp_printer *printer, uint64_t time, xp_output *output) {
    xp_put_char(output, '.');
    if (printer->options.nanoseconds)
        xp_put_number(output, time % NS_PER_SECOND, 10, 9, '0');
    else
        xp_put_number(output, time % NS_PER_SECOND / 1000, 10, 6, '0');
}

static void put_time_of_day(const xp_printer *printer, uint64_t time, xp_output *output) {
    enum { LONGEST_DATE = 64 };
    time += printer->options.wall_clock - printer->options.recorded_clock;
    struct tm local = {0};
    localtime_r(&(time_t){time / NS_PER_SECOND}, &local);
    char *room = xp_output_room(output, LONGEST_DATE);
    output->size += strftime(room, LONGEST_DATE, "%F %T", &local);
    put_fraction(printer, time, output);
    xp_put_char(output, ' ');
}

static void put_time(xp_printer *printer, uint64_t time, xp_output *output) {
    time = xp_printed_time(printer, time);
    xp_put_number(output, time / NS_PER_SECOND, 10, 5, ' ');
    put_fraction(printer, time, output);
    xp_put(output, ": ", 2);
}

void xp_print_line_start(xp_printer *printer, const xp_printer_event *event, const xp_sample *row,
                         uint32_t comm, xp_output *output) {
    uint32_t fields = event->style.fields;
    if (fields & XP_LINE_COMM) {
        const char *name = xp_session_string(printer->session, comm);
        long length = strlen(name);
        if (!(fields & XP_LINE_IP && event->style.call_chain))
            xp_put_repeated(output, ' ', COMM_WIDTH - length);
        xp_text_put_inert(output, name, length);
        xp_put_char(output, ' ');
    }
    if (fields & (XP_LINE_PID | XP_LINE_TID)) {
        put_signed(output, fields & XP_LINE_PID ? row->pid : row->tid, ID_WIDTH, ' ');
        if (fields & XP_LINE_PID && fields & XP_LINE_TID) {
            xp_output_room(output, 2 * ID_WIDTH); // so that the size only grows
            size_t start = output->size;
            xp_put_char(output, '/');
            put_signed(output, row->tid, 0, ' ');
            xp_put_repeated(output, ' ', 1 + ID_WIDTH - (long)(output->size - start));
        }
        xp_put_char(output, ' ');
    }
    if (fields & XP_LINE_CPU) {
        xp_put_char(output, '[');
        put_signed(output, row->cpu, 3, '0');
        xp_put(output, "] ", 2);
    }
    if (fields & XP_LINE_MISC)
        xp_print_misc(row, output);
    if (fields & XP_LINE_TOD)
        put_time_of_day(printer, row->time, output);
    if (fields & XP_LINE_TIME)
        put_time(printer, row->time, output);
}

typedef struct sample_context {
    xp_session *session;
    const xp_sample *row;
} sample_context;

static const char *find_kernel_function(void *context, uint64_t address, uint64_t *start) {
    const sample_context *at = context;
    uint32_t location = xp_session_locate(at->session, at->row, address);
    uint32_t id = xp_session_function_of(at->session, location);
    const xp_function *function = xp_session_function(at->session, id);
    xp_dso_kind kind = function->dso->identity.kind;
    if (!function->symbol || (kind != XP_DSO_KERNEL && kind != XP_DSO_MODULE && kind != XP_DSO_BPF))
        return NULL;
    *start =
        address - (xp_session_location(at->session, location)->offset - function->symbol->start);
    return xp_session_function_name(at->session, id);
}

void xp_print_trace(xp_printer *printer, const xp_line_style *style, const xp_sample *row,
                    xp_output *output) {
    xp_function_finder finder = {find_kernel_function, &(sample_context){printer->session, row}};
    if (style->tracepoint && row->raw_size)
        xp_tracepoint_print(style->tracepoint, row->raw, row->raw_size, &finder, output);
}

static void put_addr(xp_printer *printer, const xp_line_style *style, const xp_sample *row,
                     xp_output *output) {
    xp_put_number(output, row->addr, 16, 16, ' ');
    if (!style->names_addr || !(style->fields & (XP_LINE_SYM | XP_LINE_DSO)))
        return;
    uint32_t location = xp_session_locate(printer->session, row, row->addr);
    if (style->fields & XP_LINE_SYM) {
        xp_put_char(output, ' ');
        xp_print_symbol(printer, location, style->fields & XP_LINE_SYMOFF, output);
    }
    xp_print_object(printer, location, style->fields, output);
}

static void put_measures(xp_printer *printer, uint32_t fields, const xp_sample *row,
                         xp_output *output) {
    if (fields & XP_LINE_DATA_SRC)
        xp_print_data_source(row->data_src, &printer->data_source_width, output);
    if (fields & XP_LINE_WEIGHT)
        xp_put_number(output, row->weight1, 10, 16, ' ');
    if (fields & XP_LINE_INS_LAT)
        xp_put_number(output, row->weight2, 10, 16, ' ');
    if (fields & XP_LINE_RETIRE_LAT)
        xp_put_number(output, row->weight3, 10, 16, ' ');
    if (fields & XP_LINE_CGROUP) {
        const char *path = xp_session_cgroup(printer->session, row->cgroup);
        xp_put_char(output, ' ');
        xp_put_name(output, path ? path : "unknown");
    }
}

static void put_line_end(xp_printer *printer, uint32_t fields, const xp_sample *row,
                         xp_output *output) {
    const xp_recorded_event *event = &xp_session_recording(printer->session)->events[row->event];
    if (fields & XP_LINE_IREGS)
        xp_print_registers(printer, row->intr_regs, event->intr_regs_mask, row->intr_regs_abi,
                           output);
    if (fields & XP_LINE_UREGS)
        xp_print_registers(printer, row->user_regs, event->user_regs_mask, row->user_regs_abi,
                           output);
    if (fields & (XP_LINE_BRSTACK | XP_LINE_BRSTACKSYM | XP_LINE_BRSTACKOFF))
        xp_print_branches(printer, fields, row, output);
    if (fields & XP_LINE_PHYS_ADDR)
        xp_put_number(output, row->phys_addr, 16, 16, ' ');
    if (fields & XP_LINE_DATA_PAGE_SIZE)
        xp_print_page_size(row->data_page_size, output);
    if (fields & XP_LINE_CODE_PAGE_SIZE)
        xp_print_page_size(row->code_page_size, output);
}

static void print_sample(xp_printer *printer, const xp_printer_event *event, xp_sample *row,
                         xp_output *output) {
    const xp_line_style *style = &event->style;
    uint32_t fields = style->fields;
    xp_print_line_start(printer, event, row, row->comm, output);
    if (fields & XP_LINE_PERIOD) {
        xp_put_number(output, row->period, 10, 10, ' ');
        xp_put_char(output, ' ');
    }
    if (fields & XP_LINE_EVENT)
        xp_put(output, style->label, event->label_size);
    if (fields & XP_LINE_TRACE)
        xp_print_trace(printer, style, row, output);
    if (fields & XP_LINE_ADDR)
        put_addr(printer, style, row, output);
    put_measures(printer, fields, row, output);
    if (fields & XP_LINE_IP)
        xp_print_code(printer, event, row, output);
    if (fields >= XP_LINE_IREGS)
        put_line_end(printer, fields, row, output);
    xp_put_char(output, '\n');
}

void xp_printer_print(xp_printer *printer, xp_sample *rows, uint32_t count, xp_output *output) {
    xp_prefetch_places(printer, rows, count);
    for (xp_sample *row = rows; row < rows + count; row++) {
        if (row->event >= printer->events.count)
            continue;
        const xp_printer_event *event = &printer->events.items[row->event];
        if (row->type != PERF_RECORD_SAMPLE)
            xp_print_record(printer, event, row, output);
        else if (event->style.fields)
            print_sample(printer, event, row, output);
    }
}

void xp_printer_start_line(xp_printer *printer, const xp_sample *row, xp_output *output) {
    if (row->event < printer->events.count)
        xp_print_line_start(printer, &printer->events.items[row->event], row, row->comm, output);
}
