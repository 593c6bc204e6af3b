// The records other than samples that the --show-*-events flags print.
#include <inttypes.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "perfdata/format.h"
#include "text/printer.h"

// The name that ends a record's own fields.
static void put_last_name(xp_output *output, xp_cursor *body) {
    size_t room = xp_cursor_left(body);
    const char *name = xp_cursor_take(body, room);
    if (name)
        xp_text_put_inert(output, name, strnlen(name, room));
}

static void put_comm(xp_output *output, const xp_sample *row, xp_cursor body) {
    int32_t pid = xp_cursor_u32(&body), tid = xp_cursor_u32(&body);
    xp_put_format(output, "COMM%s: ", row->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec" : "");
    put_last_name(output, &body);
    xp_put_format(output, ":%d/%d", pid, tid);
}

static void put_task(xp_output *output, const xp_sample *row, xp_cursor body) {
    int32_t pid = xp_cursor_u32(&body), parent_pid = xp_cursor_u32(&body);
    int32_t tid = xp_cursor_u32(&body), parent_tid = xp_cursor_u32(&body);
    xp_put_format(output, "%s(%d:%d):(%d:%d)", row->type == PERF_RECORD_FORK ? "FORK" : "EXIT", pid,
                  tid, parent_pid, parent_tid);
}

static void put_file_identity(xp_output *output, const xp_sample *row, xp_cursor *body) {
    xp_cursor identity = xp_cursor_slice(body, 24);
    if (row->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        unsigned size = xp_cursor_u8(&identity);
        xp_cursor_take(&identity, 3);
        xp_put_string(output, " <");
        while (size-- && xp_cursor_left(&identity))
            xp_put_number(output, xp_cursor_u8(&identity), 16, 2, '0');
        xp_put_char(output, '>');
        return;
    }
    uint32_t major = xp_cursor_u32(&identity), minor = xp_cursor_u32(&identity);
    uint64_t inode = xp_cursor_u64(&identity), generation = xp_cursor_u64(&identity);
    xp_put_format(output, " %02x:%02x %" PRIu64 " %" PRIu64, major, minor, inode, generation);
}

static void put_mapping(xp_output *output, const xp_sample *row, xp_cursor body) {
    bool is_full = row->type == PERF_RECORD_MMAP2;
    int32_t pid = xp_cursor_u32(&body), tid = xp_cursor_u32(&body);
    uint64_t start = xp_cursor_u64(&body), size = xp_cursor_u64(&body),
             offset = xp_cursor_u64(&body);
    xp_put_format(output, "MMAP%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64,
                  is_full ? "2" : "", pid, tid, start, size, offset);
    if (is_full) {
        put_file_identity(output, row, &body);
        uint32_t access = xp_cursor_u32(&body), flags = xp_cursor_u32(&body);
        xp_put_format(output, "]: %c%c%c%c ", access & PROT_READ ? 'r' : '-',
                      access & PROT_WRITE ? 'w' : '-', access & PROT_EXEC ? 'x' : '-',
                      flags & MAP_SHARED ? 's' : 'p');
    } else {
        xp_put_string(output, row->misc & PERF_RECORD_MISC_MMAP_DATA ? "]: r " : "]: x ");
    }
    put_last_name(output, &body);
}

static void put_switch(xp_output *output, const xp_sample *row, xp_cursor body) {
    bool out = row->misc & PERF_RECORD_MISC_SWITCH_OUT,
         is_wide = row->type == PERF_RECORD_SWITCH_CPU_WIDE;
    xp_put_format(output, "SWITCH%s %-11s", is_wide ? "_CPU_WIDE" : "",
                  !out                                              ? "IN"
                  : row->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt"
                                                                    : "OUT");
    int32_t pid = xp_cursor_u32(&body), tid = xp_cursor_u32(&body);
    if (is_wide)
        xp_put_format(output, "  %s pid/tid: %5d/%-5d", out ? "next" : "prev", pid, tid);
}

static void put_namespaces(xp_output *output, xp_cursor body) {
    static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
    int32_t pid = xp_cursor_u32(&body), tid = xp_cursor_u32(&body);
    uint64_t count = xp_cursor_u64(&body);
    xp_put_format(output, "NAMESPACES %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", pid, tid, count);
    for (size_t i = 0; i < count && xp_cursor_left(&body); i++) {
        uint64_t device = xp_cursor_u64(&body), inode = xp_cursor_u64(&body);
        xp_put_format(output, "%s%zu/%s: %" PRIu64 "/%#" PRIx64,
                      !i      ? ""
                      : i % 4 ? ", "
                              : ", \n\t\t ",
                      i, i < XP_LENGTH(names) ? names[i] : "UNKNOWN", device, inode);
    }
    xp_put_char(output, ']');
}

static void put_body(xp_output *output, const xp_sample *row, xp_cursor body) {
    switch (row->type) {
    case PERF_RECORD_COMM:
        put_comm(output, row, body);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        put_task(output, row, body);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        put_mapping(output, row, body);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        put_switch(output, row, body);
        break;
    case PERF_RECORD_NAMESPACES:
        put_namespaces(output, body);
        break;
    case PERF_RECORD_CGROUP:
        xp_put_format(output, "CGROUP cgroup: %" PRIu64 " ", xp_cursor_u64(&body));
        put_last_name(output, &body);
        break;
    case PERF_RECORD_LOST:
        xp_cursor_u64(&body); // the event's id
        xp_put_format(output, "LOST lost %" PRIu64, xp_cursor_u64(&body));
        break;
    default:
        xp_put_format(output, "%u", row->type);
    }
}

typedef struct task {
    int32_t pid, tid;
} task;

// The thread that a record is about, which is not always the one that wrote it, and its parent.
static void read_tasks(const xp_sample *row, xp_cursor body, task *subject, task *parent) {
    *subject = *parent = (task){row->pid, row->tid};
    if (row->type == PERF_RECORD_FORK || row->type == PERF_RECORD_EXIT) {
        subject->pid = xp_cursor_u32(&body);
        parent->pid = xp_cursor_u32(&body);
        subject->tid = xp_cursor_u32(&body);
        parent->tid = xp_cursor_u32(&body);
    } else if (row->type == PERF_RECORD_COMM || row->type == PERF_RECORD_MMAP ||
               row->type == PERF_RECORD_MMAP2 || row->type == PERF_RECORD_NAMESPACES) {
        subject->pid = xp_cursor_u32(&body);
        subject->tid = xp_cursor_u32(&body);
    }
}

void xp_print_record(xp_printer *printer, const xp_printer_event *event, const xp_sample *row,
                     xp_output *output) {
    xp_cursor body = xp_cursor_over(row->record, row->size, false);
    xp_cursor_take(&body, sizeof(struct perf_event_header));
    task subject, parent;
    read_tasks(row, body, &subject, &parent);
    xp_sample shown = *row;
    if (!xp_session_recording(printer->session)->events[row->event].sample_id_all) {
        shown.pid = subject.pid;
        shown.tid = subject.tid;
        shown.cpu = 0;
    }
    // A new thread still has its parent's name.
    task named = row->type == PERF_RECORD_FORK ? parent : subject;
    xp_print_line_start(printer, event, &shown,
                        xp_session_comm_of(printer->session, row, named.pid, named.tid), output);
    xp_put_string(output, "PERF_RECORD_");
    put_body(output, row, body);
    xp_put_char(output, '\n');
}
