#include "samples/machine_records.h"

#include "perfdata/decode.h"
#include "perfdata/format.h"
#include "samples/mapping.h"

static xp_task_ids read_task(xp_cursor *body) {
    int32_t pid = (int32_t)xp_cursor_u32(body);
    return (xp_task_ids){pid, (int32_t)xp_cursor_u32(body)};
}

static void apply_fork_or_exit(xp_machine *machine, const uint8_t *record, uint64_t moment) {
    xp_cursor body = xp_record_body(record);
    // The record pairs the two process ids, then the two thread ids.
    xp_task_ids pids = read_task(&body), tids = read_task(&body);
    xp_task_ids child = {pids.pid, tids.pid}, parent = {pids.tid, tids.tid};
    if (body.overrun)
        return;
    // A recorder marks the forks that it makes up, and lists those processes' mappings itself.
    bool made_up = xp_load16(record + 4) & PERF_RECORD_MISC_FORK_EXEC;
    if (xp_record_type(record) == PERF_RECORD_EXIT) {
        xp_threads_exit(&machine->threads, child, moment);
        return;
    }
    xp_threads_fork(&machine->threads, child, parent, !made_up, moment);
    if (!made_up && child.pid == child.tid)
        xp_threads_known(&machine->threads, child.tid, UINT64_MAX, &(xp_validity){0})
            ->space->born_at = moment;
}

static xp_thread *apply_name(xp_machine *machine, const uint8_t *record, uint64_t moment) {
    xp_cursor body = xp_record_body(record);
    xp_task_ids task = read_task(&body);
    const char *name = xp_cursor_string(&body);
    if (body.overrun)
        return NULL;
    xp_thread *thread = xp_threads_rename(&machine->threads, task, name, moment);
    if (xp_load16(record + 4) & PERF_RECORD_MISC_COMM_EXEC) {
        thread->space->program_text = (xp_extent){0};
        if (!thread->space->born_at)
            thread->space->born_at = moment;
    }
    return thread;
}

xp_thread *xp_machine_apply(xp_machine *machine, const uint8_t *record, uint64_t moment) {
    xp_cursor body = xp_record_body(record);
    uint16_t misc = xp_load16(record + 4);
    machine->version++;
    xp_threads_settle(&machine->threads);
    switch (xp_record_type(record)) {
    case PERF_RECORD_COMM:
        return apply_name(machine, record, moment);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        apply_fork_or_exit(machine, record, moment);
        break;
    case PERF_RECORD_CGROUP: {
        xp_map_entry *entry = xp_map_ensure(&machine->cgroups, xp_cursor_u64(&body));
        const char *path = xp_cursor_string(&body);
        entry->number = xp_intern(&machine->strings, path, strlen(path));
        break;
    }
    case PERF_RECORD_KSYMBOL:
        xp_apply_kernel_symbol(machine, body, moment);
        break;
    case XP_RECORD_BUILD_ID:
        xp_apply_build_id(machine, misc, body);
        break;
    default:
        xp_apply_mapping(machine, record, moment);
    }
    return NULL;
}

static void read_build_ids(xp_machine *machine, const xp_recording *recording) {
    xp_bytes section = recording->features[XP_FEATURE_BUILD_ID];
    xp_cursor table = xp_cursor_over(section.bytes, section.size, recording->swapped);
    while (xp_cursor_left(&table)) {
        xp_cursor_u32(&table);
        uint16_t misc = xp_cursor_u16(&table), size = xp_cursor_u16(&table);
        xp_apply_build_id(machine, misc, xp_cursor_slice(&table, size - 8ULL));
    }
}

static void read_clock(xp_machine *machine, const xp_recording *recording) {
    xp_bytes section = recording->features[XP_FEATURE_CLOCK_DATA];
    xp_cursor cursor = xp_cursor_over(section.bytes, section.size, recording->swapped);
    xp_cursor_take(&cursor, 8);
    machine->clock.wall = xp_cursor_u64(&cursor);
    machine->clock.moment = xp_cursor_u64(&cursor);
}

void xp_machine_init(xp_machine *machine, const xp_recording *recording,
                     const xp_symbol_options *options) {
    xp_symbol_options complete = *options;
    complete.arch = recording->arch;
    complete.kernel_release = recording->kernel_release;
    complete.recording_owner = recording->owner;
    *machine = (xp_machine){.symbols = xp_symbols_new(&complete), .version = 1};
    machine->recorded_at = options->recorded_at;
    machine->is_64_bit = recording->arch && strstr(recording->arch, "64");
    xp_threads_init(&machine->threads, &machine->strings);
    machine->kernel = xp_space_new(++machine->threads.stamps, NULL, 0);
    machine->unknown = xp_symbols_dso(
        machine->symbols,
        &(xp_dso_identity){.kind = XP_DSO_UNKNOWN, .path = "[unknown]", .name = "[unknown]"});
    read_build_ids(machine, recording);
    read_clock(machine, recording);
}

void xp_machine_deinit(xp_machine *machine) {
    if (machine->symbols)
        xp_symbols_free(machine->symbols);
    xp_threads_deinit(&machine->threads);
    xp_space_release(machine->kernel);
    xp_interner_deinit(&machine->strings);
    xp_interner_deinit(&machine->listed_paths);
    free(machine->build_ids.items);
    xp_map_deinit(&machine->cgroups);
    for (size_t i = 0; i < machine->jitdumps.count; i++)
        free(machine->jitdumps.items[i].pointer);
    xp_map_deinit(&machine->jitdumps);
}
