#pragma once
// Threads, their names and their address spaces through time.

#include "base/intern.h"
#include "base/map.h"
#include "samples/space.h"

typedef struct xp_comm {
    xp_era era;
    uint32_t name; // a string id
} xp_comm;

typedef struct xp_thread {
    xp_era era; // from its birth; older ones had this tid before
    int32_t pid, tid;
    uint64_t exited; // 0 when unknown
    xp_comm *comm;
    bool named;
    uint32_t listed; // its xp_thread_name id plus one, once it has been asked for
    xp_space *space;
} xp_thread;

typedef struct xp_threads {
    xp_map newest_by_tid;
    xp_map made_up; // by tid, until they are settled among the others
    xp_interner *strings;
    uint64_t stamps;
    uint64_t forgotten_until;
    // A thread that is first seen in a sample takes the first name that it gets later, as in perf
    // report. Readers in time order cannot know that name yet.
    bool names_apply_backwards;
} xp_threads;

void xp_threads_init(xp_threads *threads, xp_interner *strings);
void xp_threads_deinit(xp_threads *threads);

// The thread that had this id at that moment, or NULL. Narrows `validity`. It needs no lock while
// others only find threads, and it does not see those that they make up until these are settled.
static inline xp_thread *xp_threads_known(const xp_threads *threads, int32_t tid, uint64_t moment,
                                          xp_validity *validity) {
    const xp_map_entry *entry = xp_map_find(&threads->newest_by_tid, (uint32_t)tid);
    return entry ? xp_era_at(entry->pointer, moment, validity) : NULL;
}

// The same, but a thread is made up if there was none.
xp_thread *xp_threads_find(xp_threads *threads, int32_t pid, int32_t tid, uint64_t moment,
                           xp_validity *validity);
// Comes before any change, and before a walk over `newest_by_tid`.
void xp_threads_settle(xp_threads *threads);
uint32_t xp_thread_comm(const xp_thread *thread, uint64_t moment, xp_validity *validity);

typedef struct xp_task_ids {
    int32_t pid, tid;
} xp_task_ids;

// The changes come in time order.
xp_thread *xp_threads_rename(xp_threads *threads, xp_task_ids task, const char *name,
                             uint64_t moment);
void xp_threads_fork(xp_threads *threads, xp_task_ids child, xp_task_ids parent, bool copy_mappings,
                     uint64_t moment);
void xp_threads_exit(xp_threads *threads, xp_task_ids task, uint64_t moment);
// Frees what no record after `moment` can refer to, so that memory stays flat under churn.
// Returns whether it looked, which it does only now and then.
bool xp_threads_forget(xp_threads *threads, uint64_t moment);
