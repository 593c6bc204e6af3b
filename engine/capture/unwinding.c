// Puts records in time order, gives each sample its stack memory and its process's mappings, and
// has the samples rewritten on as many threads as their number calls for.
#include "capture/unwinding.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "capture/captured_stack.h"
#include "capture/whole_sample.h"

enum { RECORDS_FOR_A_JOB = 256, RECORDS_FOR_A_THREAD = 4096 };

// A record or a copy that waits for its turn.
typedef struct waiting {
    uint64_t time;
    xp_stack_copy *copy; // NULL for a record
    size_t offset;       // of the record, in `records`
    int32_t cpu;
} waiting;

// A record whose turn has come. `raw.layout` is NULL unless it is to be unwound.
typedef struct ready {
    xp_raw_sample raw;
    int32_t cpu;
} ready;

// The newest samples of one CPU: those from `start` on.
typedef struct newest_samples {
    xp_output records;
    size_t start;
    bool dropped;
} newest_samples;

struct xp_unwinding {
    xp_sample_layouts layouts;
    xp_stack_rings *rings;
    xp_code_maps code;
    xp_runtime_set runtimes;
    xp_frame_names names;
    xp_generated_code generated;

    struct {
        waiting *items;
        size_t count, capacity;
    } queue;
    pthread_mutex_t stopped_lock;
    struct {
        xp_stack_copy **items;
        size_t count, capacity;
    } stopped; // samples from other threads, on their way to the queue
    xp_output records, spare;
    uint64_t ready_until; // the latest time of the round before

    xp_map gaps;   // by CPU: present while its twins' samples are being lost
    xp_map paired; // by CPU and event: a twin's sample has come, and the event's own has not
    xp_map pieces; // by thread: those that its next sample takes, the last one first

    struct {
        ready *items;
        size_t count, capacity;
    } batch;
    struct {
        xp_output *items;
        size_t count, capacity;
    } written; // by job
    xp_sample_rewriter rewriters[XP_MAX_WORKERS];
    xp_map newest; // by CPU
    uint64_t newest_bytes;
    uint64_t snapshot_since; // the time of the oldest sample that has been taken from those
};

xp_unwinding *xp_unwinding_new(const xp_unwinding_options *options) {
    xp_unwinding *unwinding = xp_alloc(1, sizeof *unwinding);
    unwinding->layouts.identified = options->identified;
    unwinding->rings = xp_stack_rings_new(&unwinding->layouts);
    xp_code_maps_init(&unwinding->code);
    unwinding->generated =
        (xp_generated_code){.runtimes = &unwinding->runtimes, .names = &unwinding->names};
    unwinding->snapshot_since = UINT64_MAX;
    pthread_mutex_init(&unwinding->stopped_lock, NULL);
    xp_output_init(&unwinding->records, -1);
    xp_output_init(&unwinding->spare, -1);
    return unwinding;
}

void xp_unwinding_free(xp_unwinding *unwinding) {
    xp_stack_rings_free(unwinding->rings);
    for (size_t i = 0; i < unwinding->queue.count; i++)
        xp_stack_copies_free(unwinding->queue.items[i].copy);
    for (size_t i = 0; i < unwinding->stopped.count; i++)
        xp_stack_copies_free(unwinding->stopped.items[i]);
    for (size_t i = 0; i < unwinding->pieces.count; i++)
        xp_stack_copies_free(unwinding->pieces.items[i].pointer);
    for (size_t i = 0; i < unwinding->written.count; i++)
        xp_output_deinit(&unwinding->written.items[i]);
    for (size_t i = 0; i < XP_MAX_WORKERS; i++)
        xp_sample_rewriter_deinit(&unwinding->rewriters[i]);
    for (size_t i = 0; i < unwinding->newest.count; i++) {
        newest_samples *kept = unwinding->newest.items[i].pointer;
        xp_output_deinit(&kept->records);
        free(kept);
    }
    xp_sample_layouts_deinit(&unwinding->layouts);
    xp_code_maps_deinit(&unwinding->code);
    xp_runtime_set_deinit(&unwinding->runtimes);
    xp_generated_code_deinit(&unwinding->generated);
    xp_frame_names_deinit(&unwinding->names);
    xp_output_deinit(&unwinding->records);
    xp_output_deinit(&unwinding->spare);
    xp_map_deinit(&unwinding->gaps);
    xp_map_deinit(&unwinding->paired);
    xp_map_deinit(&unwinding->pieces);
    xp_map_deinit(&unwinding->newest);
    free(unwinding->queue.items);
    free(unwinding->stopped.items);
    free(unwinding->batch.items);
    free(unwinding->written.items);
    free(unwinding);
}

uint32_t xp_unwinding_add_event(xp_unwinding *unwinding, const xp_unwound_event *event) {
    return xp_sample_layouts_add(&unwinding->layouts, event);
}

void xp_unwinding_add_counter(xp_unwinding *unwinding, uint32_t event, uint64_t id,
                              uint64_t written_id) {
    xp_map_ensure(&unwinding->layouts.events, id)->number = event;
    if (written_id != id)
        xp_map_ensure(&unwinding->layouts.written_ids, id)->number = written_id;
}

xp_error *xp_unwinding_add_ring(xp_unwinding *unwinding, int fd, size_t pages, int cpu) {
    return xp_stack_rings_add(unwinding->rings, fd, pages, cpu);
}

void xp_unwinding_drop_rings(xp_unwinding *unwinding) {
    xp_stack_rings_free(unwinding->rings);
    unwinding->rings = xp_stack_rings_new(&unwinding->layouts);
}

void xp_unwinding_keep_newest(xp_unwinding *unwinding, uint64_t bytes) {
    unwinding->newest_bytes = bytes;
}

uint64_t xp_unwinding_newest_bytes(const xp_unwinding *unwinding) {
    return unwinding->newest_bytes;
}

bool xp_unwinding_keeps_newest(const xp_unwinding *unwinding) {
    return unwinding->newest_bytes;
}

xp_unwinding_totals xp_unwinding_totals_so_far(const xp_unwinding *unwinding) {
    xp_unwinding_totals sum = {0};
    for (size_t i = 0; i < XP_MAX_WORKERS; i++) {
        sum.stacks += unwinding->rewriters[i].totals.stacks;
        for (size_t end = 0; end < XP_CHAIN_ENDS; end++)
            sum.ends[end] += unwinding->rewriters[i].totals.ends[end];
    }
    return sum;
}

void xp_unwinding_send_hints(xp_unwinding *unwinding, int hints) {
    for (size_t i = 0; i < XP_MAX_WORKERS; i++)
        unwinding->rewriters[i].hints = hints;
}

void xp_unwinding_start(xp_unwinding *unwinding, xp_held_files *held) {
    xp_code_maps_use_held(&unwinding->code, held);
    xp_runtime_set_update(&unwinding->runtimes);
    xp_stack_rings_start(unwinding->rings);
    unwinding->names.output++;
}

const xp_sample_layouts *xp_unwinding_layouts(const xp_unwinding *unwinding) {
    return &unwinding->layouts;
}

xp_runtime_set *xp_unwinding_runtimes(xp_unwinding *unwinding) {
    return &unwinding->runtimes;
}

void xp_unwinding_serve_runtimes(xp_unwinding *unwinding, xp_runtime_service service,
                                 void *context) {
    unwinding->runtimes.service = service;
    unwinding->runtimes.context = context;
}

void xp_unwinding_add_runtime(xp_unwinding *unwinding, const char *language, const char *symbol,
                              const char *module_path) {
    *XP_APPEND(unwinding->runtimes.modules) =
        (xp_runtime_module){xp_strdup(language), xp_strdup(symbol), xp_strdup(module_path)};
}

void xp_unwinding_allow_tuning(xp_unwinding *unwinding) {
    unwinding->runtimes.may_tune = true;
}

const char *xp_unwinding_runtime_note(const xp_unwinding *unwinding, size_t index) {
    return index < unwinding->runtimes.notes.count ? unwinding->runtimes.notes.items[index].bytes
                                                   : NULL;
}

uint64_t xp_unwinding_round_ms(const xp_unwinding *unwinding, uint64_t usual) {
    bool hurries = unwinding->runtimes.generating.count && usual > XP_GENERATED_CODE_ROUND_MS;
    return hurries ? XP_GENERATED_CODE_ROUND_MS : usual;
}

int xp_unwinding_fd(const xp_unwinding *unwinding) {
    return xp_stack_rings_fd(unwinding->rings);
}

void xp_unwinding_observe(void *unwinding, const void *record) {
    xp_code_maps_apply(&((xp_unwinding *)unwinding)->code, record);
    xp_runtime_set_expect(&((xp_unwinding *)unwinding)->runtimes, record);
}

void xp_unwinding_add(xp_unwinding *unwinding, const char *records, size_t size, int cpu) {
    for (size_t at = 0; at < size; at += xp_record_size((const uint8_t *)records + at)) {
        const xp_sample_layout *layout = xp_layout_of(&unwinding->layouts, records + at, false);
        uint64_t time = xp_time_of_record(layout, records + at);
        *XP_APPEND(unwinding->queue) = (waiting){time, NULL, unwinding->records.size + at, cpu};
    }
    xp_output_write(&unwinding->records, records, size);
}

void xp_unwinding_add_stopped(xp_unwinding *unwinding, xp_stack_copy *sample) {
    XP_HOLD(&unwinding->stopped_lock);
    *XP_APPEND(unwinding->stopped) = sample;
}

// A copy goes before the sample that it serves, even where the clock is too coarse to tell.
static void add_copies(xp_unwinding *unwinding) {
    for (xp_stack_copy *copy = xp_stack_rings_take(unwinding->rings), *next; copy; copy = next) {
        next = copy->next;
        copy->next = NULL;
        *XP_APPEND(unwinding->queue) = (waiting){copy->time - (copy->time > 0), copy, 0, copy->cpu};
    }
    XP_HOLD(&unwinding->stopped_lock);
    for (size_t i = 0; i < unwinding->stopped.count; i++) {
        xp_stack_copy *sample = unwinding->stopped.items[i];
        *XP_APPEND(unwinding->queue) = (waiting){sample->time, sample, 0, sample->cpu};
    }
    unwinding->stopped.count = 0;
}

static uint64_t pair_key(int cpu, uint32_t event) {
    return (uint64_t)cpu << 32 | event;
}

static void add_sample(xp_unwinding *unwinding, xp_raw_sample raw, int32_t pid, int cpu) {
    raw.code = xp_code_map_hold(&unwinding->code, pid);
    raw.generated = unwinding->runtimes.generating.count ? &unwinding->generated : NULL;
    if (unwinding->runtimes.description_count && xp_pieces_of(&raw))
        raw.interpreted = xp_name_frames(&unwinding->names, &unwinding->runtimes,
                                         xp_pieces_of(&raw), raw.copy->time + 1);
    *XP_APPEND(unwinding->batch) = (ready){raw, cpu};
}

static void take_twin(xp_unwinding *unwinding, xp_stack_copy *copy) {
    const xp_sample_layout *layout = xp_layout_of(&unwinding->layouts, copy->bytes, true);
    int32_t pid = xp_task_of_sample(layout, copy->bytes).pid;
    uint64_t *id = (uint64_t *)copy->bytes + 1;
    const xp_map_entry *written =
        unwinding->layouts.identified ? xp_map_find(&unwinding->layouts.written_ids, *id) : NULL;
    if (written)
        *id = written->number;
    xp_map_ensure(&unwinding->gaps, copy->cpu)->number = false;
    xp_map_ensure(&unwinding->paired, pair_key(copy->cpu, layout->number - 1))->number = true;
    add_sample(unwinding, (xp_raw_sample){copy->bytes, layout, .copy = copy}, pid, copy->cpu);
}

// Whether an event's own sample has to stand in for one that its twin lost.
static bool stands_in(xp_unwinding *unwinding, const xp_sample_layout *layout, int cpu) {
    xp_map_entry *paired = xp_map_ensure(&unwinding->paired, pair_key(cpu, layout->number));
    bool has_come = paired->number;
    paired->number = false;
    return !has_come && xp_map_ensure(&unwinding->gaps, cpu)->number;
}

static void keep_piece(xp_unwinding *unwinding, xp_stack_copy *copy) {
    xp_map_entry *kept = xp_map_ensure(&unwinding->pieces, copy->tid);
    if (((const xp_captured_piece *)copy->bytes)->flags & XP_PIECE_FIRST)
        xp_stack_copies_free(kept->pointer);
    else
        copy->next = kept->pointer;
    kept->pointer = copy;
}

// In the order in which they were sent.
static xp_stack_copy *take_pieces(xp_unwinding *unwinding, int32_t tid) {
    const xp_map_entry *kept = xp_map_find(&unwinding->pieces, tid);
    xp_stack_copy *first = NULL;
    for (xp_stack_copy *copy = kept ? kept->pointer : NULL, *earlier; copy; copy = earlier) {
        earlier = copy->next;
        copy->next = first;
        first = copy;
    }
    if (kept)
        xp_map_remove(&unwinding->pieces, tid);
    return first;
}

static void take_copy(xp_unwinding *unwinding, xp_stack_copy *copy) {
    if (copy->kind == XP_COPY_TWIN) {
        take_twin(unwinding, copy);
    } else if (copy->kind == XP_COPY_PIECE) {
        keep_piece(unwinding, copy);
    } else if (copy->kind == XP_COPY_STOPPED) {
        const xp_sample_layout *layout = xp_layout_of(&unwinding->layouts, copy->bytes, false);
        add_sample(unwinding, (xp_raw_sample){copy->bytes, layout, .copy = copy},
                   xp_task_of_sample(layout, copy->bytes).pid, copy->cpu);
    } else {
        xp_map_ensure(&unwinding->gaps, copy->cpu)->number = true;
        free(copy);
    }
}

static void take_record(xp_unwinding *unwinding, const uint8_t *record, int cpu) {
    const xp_sample_layout *layout = xp_layout_of(&unwinding->layouts, record, false);
    if (xp_record_type(record) != PERF_RECORD_SAMPLE || !layout->given.unwinds) {
        xp_code_maps_apply(&unwinding->code, (const void *)record);
        *XP_APPEND(unwinding->batch) = (ready){{.record = record}, cpu};
        return;
    }
    if (layout->given.has_twin && !stands_in(unwinding, layout, cpu))
        return;
    xp_sample_task task = xp_task_of_sample(layout, record);
    xp_raw_sample raw = {record, layout, .copy = take_pieces(unwinding, task.tid)};
    raw.lost_copy = layout->given.has_twin || (layout->given.has_pieces && !raw.copy);
    add_sample(unwinding, raw, task.pid, cpu);
}

static void write_job(void *context, size_t job, unsigned worker) {
    xp_unwinding *unwinding = context;
    xp_output *out = &unwinding->written.items[job];
    size_t first = job * RECORDS_FOR_A_JOB;
    out->size = 0;
    for (size_t i = first; i < first + RECORDS_FOR_A_JOB && i < unwinding->batch.count; i++) {
        const xp_raw_sample *raw = &unwinding->batch.items[i].raw;
        if (raw->layout)
            xp_put_whole_sample(&unwinding->rewriters[worker], raw, out);
        else
            xp_put(out, raw->record, xp_record_size(raw->record));
    }
}

static newest_samples *newest_of(xp_unwinding *unwinding, int cpu) {
    xp_map_entry *entry = xp_map_ensure(&unwinding->newest, cpu);
    if (!entry->pointer) {
        entry->pointer = xp_alloc(1, sizeof(newest_samples));
        xp_output_init(&((newest_samples *)entry->pointer)->records, -1);
    }
    return entry->pointer;
}

static void keep_newest(newest_samples *kept, const uint8_t *record, size_t most) {
    xp_output *records = &kept->records;
    size_t size = xp_record_size(record);
    while (kept->start < records->size && records->size - kept->start + size > most) {
        kept->start += xp_record_size((const uint8_t *)records->bytes + kept->start);
        kept->dropped = true;
    }
    if (kept->start > most / 4) {
        records->size -= kept->start;
        memmove(records->bytes, records->bytes + kept->start, records->size);
        kept->start = 0;
    }
    xp_put(records, record, size);
}

const char *xp_unwinding_newest(xp_unwinding *unwinding, int cpu, size_t *size) {
    const newest_samples *kept = newest_of(unwinding, cpu);
    *size = kept->records.size - kept->start;
    return *size ? kept->records.bytes + kept->start : "";
}

// No later than the capture of the oldest sample that is kept, or `time` if that is earlier.
static uint64_t kept_since(const xp_unwinding *unwinding, const newest_samples *kept,
                           uint64_t time) {
    enum { LONGEST_CAPTURE_NS = 1000000000 };
    if (kept->start == kept->records.size)
        return time;
    const char *record = kept->records.bytes + kept->start;
    uint64_t oldest = xp_time_of_record(xp_layout_of(&unwinding->layouts, record, false), record);
    oldest = oldest > LONGEST_CAPTURE_NS ? oldest - LONGEST_CAPTURE_NS : 0;
    return oldest < time ? oldest : time;
}

void xp_unwinding_put_names(xp_unwinding *unwinding, xp_writer *writer, bool for_snapshot) {
    uint64_t since = for_snapshot ? unwinding->snapshot_since : UINT64_MAX;
    xp_frame_names_put(&unwinding->names, writer, unwinding->newest_bytes ? &since : NULL);
    unwinding->snapshot_since = UINT64_MAX;
    since = unwinding->ready_until;
    for (size_t i = 0; i < unwinding->newest.count; i++)
        since = kept_since(unwinding, unwinding->newest.items[i].pointer, since);
    xp_frame_names_trim(&unwinding->names, since);
}

bool xp_unwinding_take_newest(xp_unwinding *unwinding, int cpu, xp_output *records) {
    newest_samples *kept = newest_of(unwinding, cpu);
    unwinding->snapshot_since = kept_since(unwinding, kept, unwinding->snapshot_since);
    bool dropped = kept->dropped;
    if (kept->records.size)
        xp_put(records, kept->records.bytes + kept->start, kept->records.size - kept->start);
    kept->records.size = kept->start = 0;
    kept->dropped = false;
    return dropped;
}

static void hand_over(xp_unwinding *unwinding, size_t job, xp_output *records) {
    const xp_output *written = &unwinding->written.items[job];
    if (!unwinding->newest_bytes) {
        xp_put(records, written->bytes, written->size);
        return;
    }
    const ready *item = &unwinding->batch.items[job * RECORDS_FOR_A_JOB];
    for (size_t at = 0; at < written->size; item++) {
        const uint8_t *record = (const uint8_t *)written->bytes + at;
        at += xp_record_size(record);
        if (xp_record_type(record) == PERF_RECORD_SAMPLE)
            keep_newest(newest_of(unwinding, item->cpu), record, unwinding->newest_bytes);
        else
            xp_put(records, record, xp_record_size(record));
    }
}

static void write_batch(xp_unwinding *unwinding, xp_output *records) {
    size_t jobs = (unwinding->batch.count + RECORDS_FOR_A_JOB - 1) / RECORDS_FOR_A_JOB;
    size_t threads = 1 + unwinding->batch.count / RECORDS_FOR_A_THREAD;
    if (threads > 1 && threads > xp_worker_count())
        threads = xp_worker_count();
    while (unwinding->written.count < jobs)
        xp_output_init(XP_APPEND(unwinding->written), -1);
    xp_generated_code_begin_round(&unwinding->generated);
    xp_parallel_for(jobs, threads, write_job, unwinding);
    for (size_t job = 0; job < jobs; job++)
        hand_over(unwinding, job, records);
    for (size_t i = 0; i < unwinding->batch.count; i++) {
        xp_code_map_release(unwinding->batch.items[i].raw.code);
        free(unwinding->batch.items[i].raw.interpreted);
        xp_stack_copies_free(unwinding->batch.items[i].raw.copy);
    }
    unwinding->batch.count = 0;
}

// Leaves only what waits from `first` on.
static void shorten_queue(xp_unwinding *unwinding, size_t first) {
    xp_output kept = unwinding->spare;
    kept.size = 0;
    for (size_t i = first; i < unwinding->queue.count; i++) {
        waiting item = unwinding->queue.items[i];
        if (!item.copy) {
            const uint8_t *record = (const uint8_t *)unwinding->records.bytes + item.offset;
            item.offset = kept.size;
            xp_put(&kept, record, xp_record_size(record));
        }
        unwinding->queue.items[i - first] = item;
    }
    unwinding->queue.count -= first;
    unwinding->spare = unwinding->records;
    unwinding->records = kept;
}

static uint64_t time_of(const void *item) {
    return ((const waiting *)item)->time;
}

void xp_unwinding_take(xp_unwinding *unwinding, bool all, xp_output *records) {
    // A stalled recorder's thread is cancelled, and must not leave locks or workers behind.
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    add_copies(unwinding);
    size_t count = unwinding->queue.count, taken = 0;
    waiting *queue = unwinding->queue.items =
        xp_sorted_by(unwinding->queue.items, count, sizeof *queue, time_of);
    unwinding->queue.capacity = count;
    // Stack memory is read after the samples are, so the last of it is for samples yet to come.
    size_t end = count;
    while (all && end && queue[end - 1].copy && queue[end - 1].copy->kind == XP_COPY_PIECE)
        end--;
    for (; taken < end && (all || queue[taken].time <= unwinding->ready_until); taken++) {
        if (queue[taken].copy)
            take_copy(unwinding, queue[taken].copy);
        else
            take_record(unwinding, (const uint8_t *)unwinding->records.bytes + queue[taken].offset,
                        queue[taken].cpu);
    }
    if (count)
        unwinding->ready_until = queue[count - 1].time;
    write_batch(unwinding, records);
    shorten_queue(unwinding, taken);
    pthread_setcancelstate(cancelling, NULL);
}

void xp_unwinding_sweep(xp_unwinding *unwinding) {
    enum { LONGEST_WAIT_NS = 1000000000 };
    for (size_t i = unwinding->pieces.count; i-- > 0;) {
        xp_map_entry entry = unwinding->pieces.items[i];
        if (((xp_stack_copy *)entry.pointer)->time + LONGEST_WAIT_NS > unwinding->ready_until)
            continue;
        xp_stack_copies_free(entry.pointer);
        xp_map_remove(&unwinding->pieces, entry.key);
    }
    xp_runtime_set_sweep(&unwinding->runtimes);
    // An unwinder remembers rules by their objects' addresses.
    if (xp_code_maps_sweep(&unwinding->code))
        for (size_t i = 0; i < XP_MAX_WORKERS; i++)
            xp_sample_rewriter_deinit(&unwinding->rewriters[i]);
}
