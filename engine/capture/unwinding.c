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
    xp_unwinding *self = xp_alloc(1, sizeof *self);
    self->layouts.identified = options->identified;
    self->rings = xp_stack_rings_new(&self->layouts);
    xp_code_maps_init(&self->code);
    self->generated = (xp_generated_code){.runtimes = &self->runtimes, .names = &self->names};
    self->snapshot_since = UINT64_MAX;
    pthread_mutex_init(&self->stopped_lock, NULL);
    xp_output_init(&self->records, -1);
    xp_output_init(&self->spare, -1);
    return self;
}

void xp_unwinding_free(xp_unwinding *self) {
    xp_stack_rings_free(self->rings);
    for (size_t i = 0; i < self->queue.count; i++)
        xp_stack_copies_free(self->queue.items[i].copy);
    for (size_t i = 0; i < self->stopped.count; i++)
        xp_stack_copies_free(self->stopped.items[i]);
    for (size_t i = 0; i < self->pieces.count; i++)
        xp_stack_copies_free(self->pieces.items[i].pointer);
    for (size_t i = 0; i < self->written.count; i++)
        xp_output_deinit(&self->written.items[i]);
    for (size_t i = 0; i < XP_MAX_WORKERS; i++)
        xp_sample_rewriter_deinit(&self->rewriters[i]);
    for (size_t i = 0; i < self->newest.count; i++) {
        newest_samples *kept = self->newest.items[i].pointer;
        xp_output_deinit(&kept->records);
        free(kept);
    }
    xp_sample_layouts_deinit(&self->layouts);
    xp_code_maps_deinit(&self->code);
    xp_runtime_set_deinit(&self->runtimes);
    xp_generated_code_deinit(&self->generated);
    xp_frame_names_deinit(&self->names);
    xp_output_deinit(&self->records);
    xp_output_deinit(&self->spare);
    xp_map_deinit(&self->gaps);
    xp_map_deinit(&self->paired);
    xp_map_deinit(&self->pieces);
    xp_map_deinit(&self->newest);
    free(self->queue.items);
    free(self->stopped.items);
    free(self->batch.items);
    free(self->written.items);
    free(self);
}

uint32_t xp_unwinding_add_event(xp_unwinding *self, const xp_unwound_event *event) {
    return xp_sample_layouts_add(&self->layouts, event);
}

void xp_unwinding_add_counter(xp_unwinding *self, uint32_t event, uint64_t id,
                              uint64_t written_id) {
    xp_map_ensure(&self->layouts.events, id)->number = event;
    if (written_id != id)
        xp_map_ensure(&self->layouts.written_ids, id)->number = written_id;
}

xp_error *xp_unwinding_add_ring(xp_unwinding *self, int fd, size_t pages, int cpu) {
    return xp_stack_rings_add(self->rings, fd, pages, cpu);
}

void xp_unwinding_drop_rings(xp_unwinding *self) {
    xp_stack_rings_free(self->rings);
    self->rings = xp_stack_rings_new(&self->layouts);
}

void xp_unwinding_keep_newest(xp_unwinding *self, uint64_t bytes) {
    self->newest_bytes = bytes;
}

uint64_t xp_unwinding_newest_bytes(const xp_unwinding *self) {
    return self->newest_bytes;
}

bool xp_unwinding_keeps_newest(const xp_unwinding *self) {
    return self->newest_bytes;
}

xp_unwinding_totals xp_unwinding_totals_so_far(const xp_unwinding *self) {
    xp_unwinding_totals sum = {0};
    for (size_t i = 0; i < XP_MAX_WORKERS; i++) {
        sum.stacks += self->rewriters[i].totals.stacks;
        for (size_t end = 0; end < XP_CHAIN_ENDS; end++)
            sum.ends[end] += self->rewriters[i].totals.ends[end];
    }
    return sum;
}

void xp_unwinding_send_hints(xp_unwinding *self, int hints) {
    for (size_t i = 0; i < XP_MAX_WORKERS; i++)
        self->rewriters[i].hints = hints;
}

void xp_unwinding_start(xp_unwinding *self, xp_held_files *held) {
    xp_code_maps_use_held(&self->code, held);
    xp_runtime_set_update(&self->runtimes);
    xp_stack_rings_start(self->rings);
    self->names.output++;
}

const xp_sample_layouts *xp_unwinding_layouts(const xp_unwinding *self) {
    return &self->layouts;
}

xp_runtime_set *xp_unwinding_runtimes(xp_unwinding *self) {
    return &self->runtimes;
}

void xp_unwinding_serve_runtimes(xp_unwinding *self, xp_runtime_service service, void *context) {
    self->runtimes.service = service;
    self->runtimes.context = context;
}

void xp_unwinding_add_runtime(xp_unwinding *self, const char *language, const char *symbol,
                              const char *module_path) {
    *XP_APPEND(self->runtimes.modules) =
        (xp_runtime_module){xp_strdup(language), xp_strdup(symbol), xp_strdup(module_path)};
}

const char *xp_unwinding_runtime_note(const xp_unwinding *self, size_t index) {
    return index < self->runtimes.notes.count ? self->runtimes.notes.items[index].bytes : NULL;
}

uint64_t xp_unwinding_round_ms(const xp_unwinding *self, uint64_t usual) {
    bool hurries = self->runtimes.generating.count && usual > XP_GENERATED_CODE_ROUND_MS;
    return hurries ? XP_GENERATED_CODE_ROUND_MS : usual;
}

int xp_unwinding_fd(const xp_unwinding *self) {
    return xp_stack_rings_fd(self->rings);
}

void xp_unwinding_observe(void *self, const void *record) {
    xp_code_maps_apply(&((xp_unwinding *)self)->code, record);
    xp_runtime_set_expect(&((xp_unwinding *)self)->runtimes, record);
}

void xp_unwinding_add(xp_unwinding *self, const char *records, size_t size, int cpu) {
    for (size_t at = 0; at < size; at += xp_record_size((const uint8_t *)records + at)) {
        const xp_sample_layout *layout = xp_layout_of(&self->layouts, records + at, false);
        uint64_t time = xp_time_of_record(layout, records + at);
        *XP_APPEND(self->queue) = (waiting){time, NULL, self->records.size + at, cpu};
    }
    xp_output_write(&self->records, records, size);
}

void xp_unwinding_add_stopped(xp_unwinding *self, xp_stack_copy *sample) {
    XP_HOLD(&self->stopped_lock);
    *XP_APPEND(self->stopped) = sample;
}

// A copy goes before the sample that it serves, even where the clock is too coarse to tell.
static void add_copies(xp_unwinding *self) {
    for (xp_stack_copy *copy = xp_stack_rings_take(self->rings), *next; copy; copy = next) {
        next = copy->next;
        copy->next = NULL;
        *XP_APPEND(self->queue) = (waiting){copy->time - (copy->time > 0), copy, 0, copy->cpu};
    }
    XP_HOLD(&self->stopped_lock);
    for (size_t i = 0; i < self->stopped.count; i++) {
        xp_stack_copy *sample = self->stopped.items[i];
        *XP_APPEND(self->queue) = (waiting){sample->time, sample, 0, sample->cpu};
    }
    self->stopped.count = 0;
}

static uint64_t pair_key(int cpu, uint32_t event) {
    return (uint64_t)cpu << 32 | event;
}

static void add_sample(xp_unwinding *self, xp_raw_sample raw, int32_t pid, int cpu) {
    raw.code = xp_code_map_hold(&self->code, pid);
    raw.generated = self->runtimes.generating.count ? &self->generated : NULL;
    if (self->runtimes.description_count && xp_pieces_of(&raw))
        raw.interpreted =
            xp_name_frames(&self->names, &self->runtimes, xp_pieces_of(&raw), raw.copy->time + 1);
    *XP_APPEND(self->batch) = (ready){raw, cpu};
}

static void take_twin(xp_unwinding *self, xp_stack_copy *copy) {
    const xp_sample_layout *layout = xp_layout_of(&self->layouts, copy->bytes, true);
    int32_t pid = xp_task_of_sample(layout, copy->bytes).pid;
    uint64_t *id = (uint64_t *)copy->bytes + 1;
    const xp_map_entry *written =
        self->layouts.identified ? xp_map_find(&self->layouts.written_ids, *id) : NULL;
    if (written)
        *id = written->number;
    xp_map_ensure(&self->gaps, copy->cpu)->number = false;
    xp_map_ensure(&self->paired, pair_key(copy->cpu, layout->number - 1))->number = true;
    add_sample(self, (xp_raw_sample){copy->bytes, layout, .copy = copy}, pid, copy->cpu);
}

// Whether an event's own sample has to stand in for one that its twin lost.
static bool stands_in(xp_unwinding *self, const xp_sample_layout *layout, int cpu) {
    xp_map_entry *paired = xp_map_ensure(&self->paired, pair_key(cpu, layout->number));
    bool has_come = paired->number;
    paired->number = false;
    return !has_come && xp_map_ensure(&self->gaps, cpu)->number;
}

static void keep_piece(xp_unwinding *self, xp_stack_copy *copy) {
    xp_map_entry *kept = xp_map_ensure(&self->pieces, copy->tid);
    if (((const xp_captured_piece *)copy->bytes)->flags & XP_PIECE_FIRST)
        xp_stack_copies_free(kept->pointer);
    else
        copy->next = kept->pointer;
    kept->pointer = copy;
}

// In the order in which they were sent.
static xp_stack_copy *take_pieces(xp_unwinding *self, int32_t tid) {
    const xp_map_entry *kept = xp_map_find(&self->pieces, tid);
    xp_stack_copy *first = NULL;
    for (xp_stack_copy *copy = kept ? kept->pointer : NULL, *earlier; copy; copy = earlier) {
        earlier = copy->next;
        copy->next = first;
        first = copy;
    }
    if (kept)
        xp_map_remove(&self->pieces, tid);
    return first;
}

static void take_copy(xp_unwinding *self, xp_stack_copy *copy) {
    if (copy->kind == XP_COPY_TWIN) {
        take_twin(self, copy);
    } else if (copy->kind == XP_COPY_PIECE) {
        keep_piece(self, copy);
    } else if (copy->kind == XP_COPY_STOPPED) {
        const xp_sample_layout *layout = xp_layout_of(&self->layouts, copy->bytes, false);
        add_sample(self, (xp_raw_sample){copy->bytes, layout, .copy = copy},
                   xp_task_of_sample(layout, copy->bytes).pid, copy->cpu);
    } else {
        xp_map_ensure(&self->gaps, copy->cpu)->number = true;
        free(copy);
    }
}

static void take_record(xp_unwinding *self, const uint8_t *record, int cpu) {
    const xp_sample_layout *layout = xp_layout_of(&self->layouts, record, false);
    if (xp_record_type(record) != PERF_RECORD_SAMPLE || !layout->given.unwinds) {
        xp_code_maps_apply(&self->code, (const void *)record);
        *XP_APPEND(self->batch) = (ready){{.record = record}, cpu};
        return;
    }
    if (layout->given.has_twin && !stands_in(self, layout, cpu))
        return;
    xp_sample_task task = xp_task_of_sample(layout, record);
    xp_raw_sample raw = {record, layout, .copy = take_pieces(self, task.tid)};
    raw.lost_copy = layout->given.has_twin || (layout->given.has_pieces && !raw.copy);
    add_sample(self, raw, task.pid, cpu);
}

static void write_job(void *context, size_t job, unsigned worker) {
    xp_unwinding *self = context;
    xp_output *out = &self->written.items[job];
    size_t first = job * RECORDS_FOR_A_JOB;
    out->size = 0;
    for (size_t i = first; i < first + RECORDS_FOR_A_JOB && i < self->batch.count; i++) {
        const xp_raw_sample *raw = &self->batch.items[i].raw;
        if (raw->layout)
            xp_put_whole_sample(&self->rewriters[worker], raw, out);
        else
            xp_put(out, raw->record, xp_record_size(raw->record));
    }
}

static newest_samples *newest_of(xp_unwinding *self, int cpu) {
    xp_map_entry *entry = xp_map_ensure(&self->newest, cpu);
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

const char *xp_unwinding_newest(xp_unwinding *self, int cpu, size_t *size) {
    const newest_samples *kept = newest_of(self, cpu);
    *size = kept->records.size - kept->start;
    return *size ? kept->records.bytes + kept->start : "";
}

// No later than the capture of the oldest sample that is kept, or `time` if that is earlier.
static uint64_t kept_since(const xp_unwinding *self, const newest_samples *kept, uint64_t time) {
    enum { LONGEST_CAPTURE_NS = 1000000000 };
    if (kept->start == kept->records.size)
        return time;
    const char *record = kept->records.bytes + kept->start;
    uint64_t oldest = xp_time_of_record(xp_layout_of(&self->layouts, record, false), record);
    oldest = oldest > LONGEST_CAPTURE_NS ? oldest - LONGEST_CAPTURE_NS : 0;
    return oldest < time ? oldest : time;
}

void xp_unwinding_put_names(xp_unwinding *self, xp_writer *writer, bool for_snapshot) {
    uint64_t since = for_snapshot ? self->snapshot_since : UINT64_MAX;
    xp_frame_names_put(&self->names, writer, self->newest_bytes ? &since : NULL);
    self->snapshot_since = UINT64_MAX;
    since = self->ready_until;
    for (size_t i = 0; i < self->newest.count; i++)
        since = kept_since(self, self->newest.items[i].pointer, since);
    xp_frame_names_trim(&self->names, since);
}

bool xp_unwinding_take_newest(xp_unwinding *self, int cpu, xp_output *records) {
    newest_samples *kept = newest_of(self, cpu);
    self->snapshot_since = kept_since(self, kept, self->snapshot_since);
    bool dropped = kept->dropped;
    if (kept->records.size)
        xp_put(records, kept->records.bytes + kept->start, kept->records.size - kept->start);
    kept->records.size = kept->start = 0;
    kept->dropped = false;
    return dropped;
}

static void hand_over(xp_unwinding *self, size_t job, xp_output *records) {
    const xp_output *written = &self->written.items[job];
    if (!self->newest_bytes) {
        xp_put(records, written->bytes, written->size);
        return;
    }
    const ready *item = &self->batch.items[job * RECORDS_FOR_A_JOB];
    for (size_t at = 0; at < written->size; item++) {
        const uint8_t *record = (const uint8_t *)written->bytes + at;
        at += xp_record_size(record);
        if (xp_record_type(record) == PERF_RECORD_SAMPLE)
            keep_newest(newest_of(self, item->cpu), record, self->newest_bytes);
        else
            xp_put(records, record, xp_record_size(record));
    }
}

static void write_batch(xp_unwinding *self, xp_output *records) {
    size_t jobs = (self->batch.count + RECORDS_FOR_A_JOB - 1) / RECORDS_FOR_A_JOB;
    size_t threads = 1 + self->batch.count / RECORDS_FOR_A_THREAD;
    if (threads > 1 && threads > xp_worker_count())
        threads = xp_worker_count();
    while (self->written.count < jobs)
        xp_output_init(XP_APPEND(self->written), -1);
    xp_generated_code_begin_round(&self->generated);
    xp_parallel_for(jobs, threads, write_job, self);
    for (size_t job = 0; job < jobs; job++)
        hand_over(self, job, records);
    for (size_t i = 0; i < self->batch.count; i++) {
        xp_code_map_release(self->batch.items[i].raw.code);
        free(self->batch.items[i].raw.interpreted);
        xp_stack_copies_free(self->batch.items[i].raw.copy);
    }
    self->batch.count = 0;
}

// Leaves only what waits from `first` on.
static void shorten_queue(xp_unwinding *self, size_t first) {
    xp_output kept = self->spare;
    kept.size = 0;
    for (size_t i = first; i < self->queue.count; i++) {
        waiting item = self->queue.items[i];
        if (!item.copy) {
            const uint8_t *record = (const uint8_t *)self->records.bytes + item.offset;
            item.offset = kept.size;
            xp_put(&kept, record, xp_record_size(record));
        }
        self->queue.items[i - first] = item;
    }
    self->queue.count -= first;
    self->spare = self->records;
    self->records = kept;
}

static uint64_t time_of(const void *item) {
    return ((const waiting *)item)->time;
}

void xp_unwinding_take(xp_unwinding *self, bool all, xp_output *records) {
    // A stalled recorder's thread is cancelled, and must not leave locks or workers behind.
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    add_copies(self);
    size_t count = self->queue.count, taken = 0;
    waiting *queue = self->queue.items =
        xp_sorted_by(self->queue.items, count, sizeof *queue, time_of);
    self->queue.capacity = count;
    for (; taken < count && (all || queue[taken].time <= self->ready_until); taken++) {
        if (queue[taken].copy)
            take_copy(self, queue[taken].copy);
        else
            take_record(self, (const uint8_t *)self->records.bytes + queue[taken].offset,
                        queue[taken].cpu);
    }
    if (count)
        self->ready_until = queue[count - 1].time;
    write_batch(self, records);
    shorten_queue(self, taken);
    pthread_setcancelstate(cancelling, NULL);
}

void xp_unwinding_sweep(xp_unwinding *self) {
    enum { LONGEST_WAIT_NS = 1000000000 };
    for (size_t i = self->pieces.count; i-- > 0;) {
        xp_map_entry entry = self->pieces.items[i];
        if (((xp_stack_copy *)entry.pointer)->time + LONGEST_WAIT_NS > self->ready_until)
            continue;
        xp_stack_copies_free(entry.pointer);
        xp_map_remove(&self->pieces, entry.key);
    }
    xp_runtime_set_sweep(&self->runtimes);
    // An unwinder remembers rules by their objects' addresses.
    if (xp_code_maps_sweep(&self->code))
        for (size_t i = 0; i < XP_MAX_WORKERS; i++)
            xp_sample_rewriter_deinit(&self->rewriters[i]);
}
