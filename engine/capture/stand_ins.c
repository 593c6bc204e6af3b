#include "capture/stand_ins.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/parallel.h"
#include "capture/records.h"
#include "capture/stack_capture.h"
#include "perfdata/format.h"

// Each task that ends leaves up to one sample untaken. The stand-ins take over when that may be a
// third of all, and hand back when it is at most a ninth.
enum { FEWEST_EXITS = 32, SAMPLES_PER_EXIT_TO_START = 2, SAMPLES_PER_EXIT_TO_STOP = 8 };
static const uint64_t WINDOW_NS = 2000000000;

typedef struct stand_in {
    xp_stand_in given;
    xp_ring ring; // mapped while it is at work
} stand_in;

struct xp_stand_ins {
    xp_recorder_options options;
    const xp_tasks *tasks;
    struct {
        stand_in *items;
        size_t count, capacity;
    } list;
    xp_map replaced; // by the id of each counter that has a stand-in: its descriptor

    pthread_mutex_t lock; // over changes to the next two, and to the rings' descriptors
    atomic_bool enabled;
    bool at_work;
    bool were_refused;
    uint64_t window_start, earlier_exits, samples; // the last is of this window
    uint64_t sampled_period;                       // of the tasks' own counters
};

xp_stand_ins *xp_stand_ins_new(const xp_recorder_options *options, const xp_tasks *tasks) {
    xp_stand_ins *self = xp_alloc(1, sizeof *self);
    *self = (xp_stand_ins){*options, tasks, .lock = PTHREAD_MUTEX_INITIALIZER,
                           .enabled = !options->starts_disabled};
    return self;
}

static void close_all(xp_stand_ins *self) {
    for (stand_in *each = self->list.items; each < self->list.items + self->list.count; each++) {
        int fd = each->ring.control ? each->ring.fd : -1;
        xp_ring_unmap(&each->ring);
        if (fd >= 0)
            close(fd);
    }
    self->at_work = false;
}

void xp_stand_ins_free(xp_stand_ins *self) {
    if (!self)
        return;
    close_all(self);
    free(self->list.items);
    xp_map_deinit(&self->replaced);
    free(self);
}

void xp_stand_ins_add(xp_stand_ins *self, const xp_stand_in *given) {
    *XP_APPEND(self->list) = (stand_in){.given = *given};
}

void xp_stand_ins_note_counter(xp_stand_ins *self, const xp_recorded_counter *counter) {
    xp_map_ensure(&self->replaced, counter->id)->number = counter->fd;
}

static void switch_all(const xp_stand_ins *self) {
    for (size_t i = 0; self->at_work && i < self->list.count; i++)
        xp_counter_enable(self->list.items[i].ring.fd, self->enabled);
}

void xp_stand_ins_enable(xp_stand_ins *self, bool enabled) {
    XP_HOLD(&self->lock);
    self->enabled = enabled;
    switch_all(self);
}

static uint64_t exits_in_window(const xp_stand_ins *self) {
    return xp_tasks_exit_count(self->tasks) - self->earlier_exits;
}

// The window's samples are only counted once a round.
bool xp_stand_ins_are_due(const xp_stand_ins *self) {
    uint64_t exits = exits_in_window(self);
    return self->enabled && !self->at_work && !self->were_refused && exits >= FEWEST_EXITS &&
           exits * SAMPLES_PER_EXIT_TO_START > self->samples;
}

// All the stand-ins are of one kind of event, with one layout.
static uint64_t period_of(const xp_stand_ins *self, const uint64_t *body) {
    const xp_attr *attr = &self->list.items[0].given.attr;
    if (!(attr->sample_type & PERF_SAMPLE_PERIOD))
        return attr->sample_period;
    return body[__builtin_popcountll(attr->sample_type & XP_FIXED_FIELDS & ~PERF_SAMPLE_PERIOD)];
}

size_t xp_stand_ins_filter(xp_stand_ins *self, char *records, size_t size) {
    size_t kept = 0;
    for (size_t at = 0, length; at < size; at += length) {
        const struct perf_event_header *header = (const void *)(records + at);
        const uint64_t *body = (const void *)(header + 1);
        length = header->size;
        if (header->type == PERF_RECORD_SAMPLE &&
            (!self->options.identified || xp_map_find(&self->replaced, body[0]))) {
            if (self->at_work)
                continue;
            self->samples++;
            self->sampled_period += period_of(self, body);
        }
        if (kept != at)
            memmove(records + kept, header, length);
        kept += length;
    }
    return kept;
}

static bool is_wanted(const xp_stand_ins *self, const struct perf_event_header *header) {
    const xp_sample_start *sample =
        (const void *)((uint64_t *)(header + 1) + self->options.identified);
    if (header->type != PERF_RECORD_SAMPLE)
        return header->type == PERF_RECORD_LOST;
    const xp_task *task = xp_tasks_find(self->tasks, (int32_t)sample->tid);
    return task && (!task->ended || sample->time <= task->ended);
}

// Makes a copied record look as if the event's own counter had written it.
static void disguise(const xp_stand_ins *self, struct perf_event_header *header, uint64_t id) {
    uint64_t *words = (uint64_t *)header;
    bool is_sample = header->type == PERF_RECORD_SAMPLE;
    if (self->options.identified || !is_sample)
        words[1] = id;
    if (self->options.identified && !is_sample)
        words[header->size / sizeof *words - 1] = id;
    if (self->options.collapses_ids && is_sample)
        header->misc |= XP_MISC_FROM_STAND_IN;
}

bool xp_stand_ins_take(xp_stand_ins *self, size_t index, xp_output *records, int *cpu) {
    if (!self->at_work || index >= self->list.count)
        return false;
    stand_in *each = &self->list.items[index];
    for (const struct perf_event_header *header; (header = xp_ring_peek(&each->ring));) {
        if (!is_wanted(self, header))
            continue;
        xp_put(records, header, header->size);
        disguise(self, (void *)(records->bytes + records->size - header->size), each->given.id);
        self->samples++;
    }
    xp_ring_release(&each->ring);
    *cpu = each->given.cpu;
    return true;
}

static xp_error *attach_stack_capture(const xp_stand_ins *self, const stand_in *each) {
    size_t count;
    XP_AUTOFREE int *tids = xp_tasks_running(self->tasks, &count);
    // A process's id also brings the threads that it starts while the program is being loaded.
    xp_bpf_target target = {tids, count, tids, count, .inherit = true};
    if (!count)
        return xp_error_new("the target has ended");
    return xp_stack_capture_attach_on_cpu(each->given.capture, &target, each->ring.fd);
}

static bool open_one(const xp_stand_ins *self, stand_in *each) {
    const xp_stand_in *given = &each->given;
    int fd = given->pages ? xp_counter_open(&given->attr, -1, given->cpu, -1, false) : -1;
    if (fd < 0)
        return false;
    xp_error *error = xp_ring_map(&each->ring, fd, given->pages, false);
    if (error)
        close(fd);
    else if (given->capture)
        error = attach_stack_capture(self, each);
    bool opened = !error;
    xp_error_free(error);
    return opened;
}

static void take_over(xp_stand_ins *self) {
    for (size_t i = 0; i < self->list.count && !self->were_refused; i++)
        self->were_refused = !open_one(self, &self->list.items[i]);
    if (self->were_refused)
        close_all(self);
    self->at_work = !self->were_refused;
    switch_all(self);
}

void xp_stand_ins_end_round(xp_stand_ins *self) {
    uint64_t now = xp_monotonic_ns();
    bool is_due = xp_stand_ins_are_due(self);
    if (!is_due && self->enabled && now - self->window_start < WINDOW_NS)
        return;
    // A stalled recorder's thread is cancelled, and must not take the lock with it.
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&self->lock);
    if (is_due)
        take_over(self);
    else if (self->at_work && exits_in_window(self) * SAMPLES_PER_EXIT_TO_STOP <= self->samples)
        close_all(self);
    pthread_mutex_unlock(&self->lock);
    pthread_setcancelstate(cancel_state, NULL);
    self->window_start = now;
    self->earlier_exits = xp_tasks_exit_count(self->tasks);
    self->samples = 0;
}

xp_sampled_share xp_stand_ins_share(const xp_stand_ins *self) {
    enum { MOST_WORDS = 8 };
    xp_sampled_share share = {.sampled = self->sampled_period,
                              .exits = xp_tasks_exit_count(self->tasks)};
    for (size_t i = 0; self->were_refused && i < self->replaced.count; i++) {
        uint64_t reading[MOST_WORDS];
        if (read((int)self->replaced.items[i].number, reading, sizeof reading) > 0)
            share.counted += reading[0];
    }
    return share;
}
