#pragma once
// Which processes run which runtime. A binary that exports a module's symbol is described by that
// module once. Each process that maps it is then made known to the BPF programs, by a key that its
// forks share and that an exec changes. Unless said otherwise, calls are for the recorder's thread.

#include <linux/perf_event.h>
#include <pthread.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/output.h"
#include "capture/captured_stack.h"
#include "symbols/elf_file.h"
#include "xperf/runtimes.h"

typedef struct xp_runtime_module {
    char *language, *symbol, *path;
} xp_runtime_module;

// It never changes, and lasts as long as the set.
typedef struct xp_runtime_description {
    uint32_t number;
    const char *language;
    bool walks, knows_generated_code;
    xp_frame_walk walk;
    xp_address_range evaluators[XP_MOST_EVALUATORS];
    xp_segments segments;
} xp_runtime_description;

// A process whose generated code a module knows.
typedef struct xp_generating_process {
    const xp_runtime_description *description;
    int32_t pid;
    bool has_ended; // as of the last sweep
    uint64_t serial;
    uint64_t changed_in;      // the last round in which some of its code was found changed, or 0
    uint64_t base, mapped_at; // of the runtime's binary
} xp_generating_process;

// A zeroed set is empty.
typedef struct xp_runtime_set {
    xp_runtime_service service;
    void *context;
    int processes_fd, walks_fd; // the BPF maps, or 0
    struct {
        xp_runtime_module *items;
        size_t count, capacity;
    } modules;
    xp_runtime_description *descriptions[XP_MOST_FRAME_WALKS];
    uint32_t description_count;
    xp_map by_file;     // one more than its description's number, or 0 for an ordinary binary
    xp_output mappings; // records that have yet to be looked at
    xp_interner notes;
    xp_map generating; // by pid
    uint64_t last_serial;
    bool may_tune;

    pthread_mutex_t processes_lock;
    xp_map processes; // by a hash of the key
} xp_runtime_set;

void xp_runtime_set_deinit(xp_runtime_set *set);
// Keeps the record if it is a mapping of a file's code.
void xp_runtime_set_expect(xp_runtime_set *set, const struct perf_event_header *record);
// Looks at the mappings that were kept.
void xp_runtime_set_update(xp_runtime_set *set);
// Forgets the processes that had ended by the last call.
void xp_runtime_set_sweep(xp_runtime_set *set);
// Asks a module, and keeps any note that it gives.
void xp_runtime_set_ask(xp_runtime_set *set, xp_runtime_request *request);
// For any thread. False if the thread's process runs no runtime.
bool xp_runtime_of_thread(xp_runtime_set *set, int32_t tid, xp_runtime_process *process);
