#include "capture/recorder.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "perfdata/writer.h"
#include "xperf/signals.h"

enum { SWEEP_MS = 2000 };
// After a process has started, more are likely to. So for a while it scouts often, and then less
// often. It keeps that up for as long as a command's tasks are followed.
enum { ALERT_MS = 100, ALERT_SCOUT_MS = 2, WATCHFUL_MS = 3000, WATCHFUL_SCOUT_MS = 10 };
enum { POLL_REQUEST, POLL_DECISIVE, POLL_WATCHED, POLL_STACKS, POLL_RINGS };

xp_error *xp_recorder_new(const xp_recorder_options *options, xp_recorder **recorder) {
    xp_recorder *made = xp_alloc(1, sizeof *made);
    made->options = *options;
    made->tasks = xp_tasks_new();
    made->decisive_fd = -1;
    made->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    made->ended_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    xp_output_init(&made->round, -1);
    xp_output_init(&made->completed, -1);
    if (made->ended_fd < 0) {
        xp_error *error = xp_error_system(errno, "cannot start recording");
        xp_recorder_free(made);
        return error;
    }
    *recorder = made;
    return NULL;
}

void xp_recorder_free(xp_recorder *recorder) {
    bool over;
    xp_recorder_abandon(recorder);
    xp_error_free(xp_recorder_join(recorder, &over));
    for (size_t i = 0; i < recorder->counters.count; i++)
        close(recorder->counters.items[i].fd);
    xp_stand_ins_free(recorder->stand_ins);
    xp_recorder_drop_rings(recorder);
    if (recorder->wall)
        xp_wall_free(recorder->wall);
    if (recorder->unwinding)
        xp_unwinding_free(recorder->unwinding);
    close(recorder->request_fd);
    close(recorder->ended_fd);
    xp_tasks_free(recorder->tasks);
    xp_screen_deinit(&recorder->screen);
    xp_readings_deinit(&recorder->readings);
    xp_output_deinit(&recorder->round);
    xp_output_deinit(&recorder->completed);
    xp_map_deinit(&recorder->completed_at);
    xp_flight_log_free(recorder->flight_log);
    free(recorder->rings.items);
    free(recorder->counters.items);
    free(recorder->watched.items);
    free(recorder->polled);
    free(recorder);
}

xp_error *xp_recorder_add_ring(xp_recorder *recorder, int fd, size_t pages, int cpu,
                               bool overwrite) {
    xp_ring ring;
    xp_error *error = xp_ring_map(&ring, fd, pages, overwrite);
    if (!error)
        *XP_APPEND(recorder->rings) = (xp_recorder_ring){ring, cpu, overwrite, 0};
    return error;
}

void xp_recorder_drop_rings(xp_recorder *recorder) {
    while (recorder->rings.count)
        xp_ring_unmap(&recorder->rings.items[--recorder->rings.count].ring);
}

static xp_stand_ins *stand_ins_of(xp_recorder *recorder) {
    if (!recorder->stand_ins)
        recorder->stand_ins = xp_stand_ins_new(&recorder->options, recorder->tasks);
    return recorder->stand_ins;
}

void xp_recorder_add_stand_in(xp_recorder *recorder, const xp_stand_in *stand_in) {
    xp_stand_ins_add(stand_ins_of(recorder), stand_in);
}

void xp_recorder_add_counter(xp_recorder *recorder, const xp_recorded_counter *counter) {
    *XP_APPEND(recorder->counters) = *counter;
    if (recorder->options.collapses_ids)
        xp_screen_add_counter(&recorder->screen, counter);
    if (counter->has_stand_in)
        xp_stand_ins_note_counter(stand_ins_of(recorder), counter);
    if (recorder->options.rewrites_readings)
        xp_readings_add_counter(&recorder->readings, counter);
}

xp_unwinding *xp_recorder_add_unwinding(xp_recorder *recorder,
                                        const xp_unwinding_options *options) {
    recorder->unwinding = xp_unwinding_new(options);
    return recorder->unwinding;
}

xp_wall *xp_recorder_add_wall(xp_recorder *recorder, const xp_wall_options *options) {
    recorder->wall = xp_wall_new(options, recorder->unwinding);
    return recorder->wall;
}

void xp_recorder_observe(xp_recorder *recorder, xp_writer *writer) {
    writer->observe = recorder->unwinding ? xp_unwinding_observe : NULL;
    writer->observer = recorder->unwinding;
}

void xp_recorder_follow(xp_recorder *recorder, int tid) {
    const xp_recorded_counter *tracker = &recorder->counters.items[recorder->counters.count - 1];
    xp_tasks_start(recorder->tasks, (xp_tasks_options){.follows_forks = tracker->inherited,
                                                       .sample_type = tracker->sample_type});
    xp_tasks_add(recorder->tasks, tid, tid, NULL, false);
    recorder->follows_tasks = true;
}

int *xp_recorder_followed(const xp_recorder *recorder, size_t *count) {
    return xp_tasks_running(recorder->tasks, count);
}

void xp_recorder_watch(xp_recorder *recorder, int fd, bool is_counter, bool decisive) {
    if (decisive)
        recorder->decisive_fd = fd;
    else
        *XP_APPEND(recorder->watched) =
            (struct pollfd){.fd = fd, .events = is_counter ? 0 : POLLIN};
}

void xp_recorder_enable(xp_recorder *recorder, bool enabled) {
    for (size_t i = 0; i < recorder->counters.count; i++) {
        const xp_recorded_counter *counter = &recorder->counters.items[i];
        if (counter->leads && !counter->tracks)
            xp_counter_enable(counter->fd, enabled);
    }
    if (recorder->stand_ins)
        xp_stand_ins_enable(recorder->stand_ins, enabled);
}

static uint64_t now_ms(void) {
    return xp_monotonic_ns() / 1000000;
}

// Returns the number of descriptors that are ready.
static int wait_until(xp_recorder *recorder, uint64_t deadline) {
    uint64_t now = now_ms();
    if (recorder->enable_at_ms && recorder->enable_at_ms <= now) {
        recorder->enable_at_ms = 0;
        xp_recorder_enable(recorder, true);
    }
    if (recorder->enable_at_ms && recorder->enable_at_ms < deadline)
        deadline = recorder->enable_at_ms;
    uint64_t quiet_ms = now - recorder->last_start_ms;
    uint64_t scout_at = now + (quiet_ms < ALERT_MS ? ALERT_SCOUT_MS : WATCHFUL_SCOUT_MS);
    bool is_watchful =
        quiet_ms < WATCHFUL_MS || (recorder->follows_tasks && recorder->decisive_fd >= 0);
    if (recorder->last_start_ms && is_watchful && scout_at < deadline)
        deadline = scout_at;
    // All have to fire, so it is enough to wait for one at a time.
    struct pollfd *polled = recorder->polled;
    size_t *left = &recorder->watched.count;
    polled[POLL_WATCHED] = *left ? recorder->watched.items[*left - 1] : (struct pollfd){.fd = -1};
    int ready = poll(polled, POLL_RINGS + recorder->rings.count,
                     deadline > now ? (int)(deadline - now) : 0);
    bool all_fired = polled[POLL_WATCHED].revents && --*left == 0;
    if (all_fired || polled[POLL_DECISIVE].revents || xp_interrupted())
        recorder->final = true;
    return ready;
}

static void be_alert(xp_recorder *recorder) {
    if (recorder->writer->held)
        recorder->last_start_ms = now_ms();
}

// Waits for the next round. False if the thread is to end.
static bool wait_for_round(xp_recorder *recorder) {
    for (uint64_t began = now_ms();;) {
        uint64_t usual = recorder->options.round_ms;
        uint64_t due =
            began +
            (recorder->unwinding ? xp_unwinding_round_ms(recorder->unwinding, usual) : usual);
        bool ready = wait_until(recorder, due) > 0;
        if (recorder->final || recorder->polled[POLL_REQUEST].revents)
            return false;
        if (xp_recorder_scout(recorder))
            be_alert(recorder);
        if (ready || now_ms() >= due ||
            (recorder->stand_ins && xp_stand_ins_are_due(recorder->stand_ins)))
            return true;
    }
}

static void settle_totals(xp_recorder *recorder) {
    xp_recorder_settle_losses(recorder);
    recorder->totals.dropped = xp_tasks_dropped(recorder->tasks);
    if (recorder->stand_ins)
        recorder->totals.short_tasks = xp_stand_ins_share(recorder->stand_ins);
}

static xp_error *write_last_round(xp_recorder *recorder) {
    bool final = recorder->final;
    if (final)
        xp_recorder_enable(recorder, false);
    xp_recorder_scout(recorder);
    xp_error *error = xp_recorder_write_round(recorder, true);
    if (error)
        return error;
    if (final)
        settle_totals(recorder);
    if (recorder->sample_times[0])
        xp_writer_set_feature(recorder->writer, XP_FEATURE_SAMPLE_TIME, recorder->sample_times,
                              sizeof recorder->sample_times);
    bool closes = final && recorder->writer->pipe && !recorder->writer->copy;
    return closes ? xp_writer_finish(recorder->writer) : xp_writer_flush(recorder->writer);
}

static void *record(void *context) {
    xp_recorder *recorder = context;
    xp_error *error = xp_writer_flush(recorder->writer);
    be_alert(recorder);
    for (uint64_t swept = now_ms(); !error && wait_for_round(recorder);) {
        error = xp_recorder_write_round(recorder, false);
        if (now_ms() - swept > SWEEP_MS) {
            xp_screen_sweep(&recorder->screen);
            xp_tasks_sweep(recorder->tasks);
            if (recorder->unwinding)
                xp_unwinding_sweep(recorder->unwinding);
            swept = now_ms();
        }
    }
    recorder->error = error ? error : write_last_round(recorder);
    if (recorder->error) {
        recorder->final = true;
        xp_recorder_enable(recorder, false);
    }
    eventfd_write(recorder->ended_fd, 1);
    return NULL;
}

static void prepare_poll(xp_recorder *recorder) {
    struct pollfd *polled = xp_alloc(POLL_RINGS + recorder->rings.count, sizeof *polled);
    polled[POLL_REQUEST] = (struct pollfd){.fd = recorder->request_fd, .events = POLLIN};
    polled[POLL_DECISIVE] = (struct pollfd){.fd = recorder->decisive_fd, .events = POLLIN};
    int stacks_fd = recorder->unwinding ? xp_unwinding_fd(recorder->unwinding) : -1;
    polled[POLL_STACKS] = (struct pollfd){.fd = stacks_fd, .events = POLLIN};
    for (size_t i = 0; i < recorder->rings.count; i++) {
        const xp_recorder_ring *ring = &recorder->rings.items[i];
        polled[POLL_RINGS + i] =
            (struct pollfd){.fd = ring->overwrite ? -1 : ring->ring.fd, .events = POLLIN};
    }
    recorder->polled = polled;
    if (recorder->options.enable_after_ms)
        recorder->enable_at_ms = now_ms() + recorder->options.enable_after_ms;
}

xp_error *xp_recorder_start(xp_recorder *recorder, xp_writer *writer) {
    if (recorder->wall && !recorder->wall->captures)
        recorder->options.round_ms = XP_WALL_POLL_MS;
    if (!recorder->polled)
        prepare_poll(recorder);
    bool keeps_newest = recorder->rings.items[0].overwrite ||
                        (recorder->unwinding && xp_unwinding_keeps_newest(recorder->unwinding));
    if (keeps_newest && !recorder->flight_log)
        recorder->flight_log =
            xp_flight_log_new(recorder->counters.items, recorder->counters.count);
    if (writer != recorder->writer) {
        recorder->sample_times[0] = recorder->sample_times[1] = 0;
        xp_readings_start_file(&recorder->readings);
    }
    recorder->writer = writer;
    writer->observe = NULL;
    if (recorder->unwinding)
        xp_unwinding_start(recorder->unwinding, writer->held);
    eventfd_t earlier;
    eventfd_read(recorder->request_fd, &earlier);
    eventfd_read(recorder->ended_fd, &earlier);
    int failure = xp_background_try(&recorder->thread, record, recorder);
    return failure ? xp_error_system(failure, "cannot start the recorder's thread") : NULL;
}

int xp_recorder_fd(const xp_recorder *recorder) {
    return recorder->ended_fd;
}

xp_recorder_totals xp_recorder_totals_so_far(const xp_recorder *recorder) {
    return recorder->totals;
}

void xp_recorder_stop(xp_recorder *recorder, bool final) {
    if (final)
        recorder->final = true;
    eventfd_write(recorder->request_fd, 1);
}

void xp_recorder_abandon(xp_recorder *recorder) {
    recorder->final = true;
    if (recorder->thread.running)
        pthread_cancel(recorder->thread.thread);
}

xp_error *xp_recorder_join(xp_recorder *recorder, bool *over) {
    xp_background_wait(&recorder->thread);
    xp_error *error = recorder->error;
    recorder->error = NULL;
    *over = recorder->final;
    return error;
}
