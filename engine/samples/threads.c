#include "samples/threads.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

// A thread still runs, and is sampled, for a while after its exit record.
static const uint64_t afterlife_ns = 2000000000;

static xp_thread *newest(const xp_threads *threads, int32_t tid) {
    const xp_map_entry *entry = xp_map_find(&threads->newest_by_tid, (uint32_t)tid);
    return entry ? entry->pointer : NULL;
}

static void push_comm(xp_thread *thread, uint32_t name, uint64_t moment) {
    xp_comm *comm = xp_alloc(1, sizeof *comm);
    *comm = (xp_comm){xp_era_after(thread->comm, moment), name};
    thread->comm = comm;
}

// Takes over the caller's hold on `space`.
static xp_thread *new_thread(xp_task_ids task, xp_space *space) {
    xp_thread *thread = xp_alloc(1, sizeof *thread);
    *thread = (xp_thread){.pid = task.pid, .tid = task.tid, .space = space};
    return thread;
}

static void give_placeholder(xp_threads *threads, xp_thread *thread) {
    char name[16];
    int length = snprintf(name, sizeof name, ":%d", thread->tid);
    push_comm(thread, xp_intern(threads->strings, name, length), 0);
}

static xp_space *space_of_process(xp_threads *threads, xp_task_ids task, uint64_t moment) {
    if (task.pid == task.tid || task.pid == -1)
        return xp_space_new(++threads->stamps, NULL, 0);
    return xp_space_hold(
        xp_threads_find(threads, task.pid, task.pid, moment, &(xp_validity){0})->space);
}

xp_thread *xp_threads_find(xp_threads *threads, int32_t pid, int32_t tid, uint64_t moment,
                           xp_validity *validity) {
    xp_thread *thread = xp_threads_known(threads, tid, moment, validity);
    if (thread)
        return thread;
    const xp_map_entry *made_up = xp_map_find(&threads->made_up, (uint32_t)tid);
    if (made_up)
        return made_up->pointer;
    xp_task_ids task = {pid, tid};
    thread = new_thread(task, space_of_process(threads, task, moment));
    give_placeholder(threads, thread);
    return xp_map_ensure(&threads->made_up, (uint32_t)tid)->pointer = thread;
}

// Each was made up for a time before any other that had its id.
void xp_threads_settle(xp_threads *threads) {
    for (size_t i = 0; i < threads->made_up.count; i++) {
        xp_map_entry made_up = threads->made_up.items[i];
        void **oldest = &xp_map_ensure(&threads->newest_by_tid, made_up.key)->pointer;
        while (*oldest)
            oldest = &((xp_era *)*oldest)->older;
        *oldest = made_up.pointer;
    }
    xp_map_deinit(&threads->made_up);
}

uint32_t xp_thread_comm(const xp_thread *thread, uint64_t moment, xp_validity *validity) {
    return ((const xp_comm *)xp_era_at(thread->comm, moment, validity))->name;
}

static xp_thread *current(xp_threads *threads, xp_task_ids task) {
    return xp_threads_find(threads, task.pid, task.tid, UINT64_MAX, &(xp_validity){0});
}

xp_thread *xp_threads_rename(xp_threads *threads, xp_task_ids task, const char *name,
                             uint64_t moment) {
    xp_thread *thread = current(threads, task);
    bool backwards = !thread->named && threads->names_apply_backwards;
    push_comm(thread, xp_intern(threads->strings, name, strlen(name)), backwards ? 0 : moment);
    thread->named = true;
    thread->exited = 0; // a thread that calls exec takes over its dead leader's id
    return thread;
}

// Makes it the thread that has its id from that moment on.
static void succeed(xp_threads *threads, xp_thread *thread, uint64_t moment) {
    thread->era = xp_era_after(newest(threads, thread->tid), moment);
    xp_map_ensure(&threads->newest_by_tid, (uint32_t)thread->tid)->pointer = thread;
}

void xp_threads_fork(xp_threads *threads, xp_task_ids child, xp_task_ids parent, bool copy_mappings,
                     uint64_t moment) {
    xp_thread *creator = current(threads, parent);
    // Its exit was lost, and another process has its id now.
    if (creator->pid != parent.pid && creator->pid != -1) {
        creator = new_thread(parent, space_of_process(threads, parent, UINT64_MAX));
        give_placeholder(threads, creator);
        succeed(threads, creator, moment);
    }
    xp_space *space;
    if (child.pid == creator->pid)
        space = xp_space_hold(creator->space);
    else if (child.pid == child.tid)
        space = xp_space_new(++threads->stamps, copy_mappings ? creator->space : NULL, moment);
    else
        space = space_of_process(threads, child, UINT64_MAX);
    xp_thread *thread = new_thread(child, space);
    thread->named = creator->named;
    if (creator->named)
        push_comm(thread, creator->comm->name, 0);
    else
        give_placeholder(threads, thread);
    succeed(threads, thread, moment);
}

void xp_threads_exit(xp_threads *threads, xp_task_ids task, uint64_t moment) {
    xp_thread *thread = newest(threads, task.tid);
    if (thread)
        thread->exited = moment;
}

static void free_comms(xp_comm *comm) {
    for (xp_comm *older; comm; comm = older) {
        older = comm->era.older;
        free(comm);
    }
}

static void free_threads(xp_thread *thread) {
    for (xp_thread *older; thread; thread = older) {
        older = thread->era.older;
        free_comms(thread->comm);
        xp_space_release(thread->space);
        free(thread);
    }
}

typedef struct moments {
    uint64_t *items;
    size_t count, capacity;
} moments;

static int compare_moments(const void *left, const void *right) {
    return XP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

// A child goes on seeing the mappings that its parent had at the fork.
static void find_fork_moments(const xp_threads *threads, const xp_map *grown) {
    XP_CLEANUP(xp_map_deinit) xp_map seen = {0};
    for (size_t i = 0; i < threads->newest_by_tid.count; i++) {
        const xp_thread *thread = threads->newest_by_tid.items[i].pointer;
        for (; thread; thread = thread->era.older) {
            for (const xp_space *child = thread->space;
                 child->parent && !xp_map_ensure(&seen, (uintptr_t)child)->number++;
                 child = child->parent) {
                const xp_map_entry *parent = xp_map_find(grown, (uintptr_t)child->parent);
                moments *forks = parent ? parent->pointer : NULL;
                if (forks)
                    *XP_APPEND(*forks) = child->forked_at;
            }
        }
    }
}

// A JIT lays mappings over one another for as long as it runs.
static void forget_replaced_mappings(const xp_threads *threads, uint64_t limit) {
    XP_CLEANUP(xp_map_deinit) xp_map grown = {0};
    for (size_t i = 0; i < threads->newest_by_tid.count; i++) {
        const xp_space *space = ((xp_thread *)threads->newest_by_tid.items[i].pointer)->space;
        if (xp_space_has_grown(space) && !xp_map_find(&grown, (uintptr_t)space))
            xp_map_ensure(&grown, (uintptr_t)space)->pointer = xp_alloc(1, sizeof(moments));
    }
    if (grown.count)
        find_fork_moments(threads, &grown);
    for (size_t i = 0; i < grown.count; i++) {
        moments *forks = grown.items[i].pointer;
        if (forks->count)
            qsort(forks->items, forks->count, sizeof *forks->items, compare_moments);
        xp_space_forget((xp_space *)grown.items[i].key, limit, forks->items, forks->count);
        free(forks->items);
        free(forks);
    }
}

bool xp_threads_forget(xp_threads *threads, uint64_t moment) {
    if (moment < afterlife_ns || moment - afterlife_ns < threads->forgotten_until + afterlife_ns)
        return false;
    xp_threads_settle(threads);
    uint64_t limit = threads->forgotten_until = moment - afterlife_ns;
    for (size_t i = threads->newest_by_tid.count; i-- > 0;) {
        xp_thread *thread = threads->newest_by_tid.items[i].pointer;
        if (thread->exited && thread->exited < limit) {
            xp_map_remove(&threads->newest_by_tid, (uint32_t)thread->tid);
            free_threads(thread);
            continue;
        }
        if (thread->era.from < limit) {
            free_threads(thread->era.older);
            thread->era = (xp_era){0};
        }
        if (thread->comm->era.from < limit) {
            free_comms(thread->comm->era.older);
            *thread->comm = (xp_comm){.name = thread->comm->name};
        }
    }
    forget_replaced_mappings(threads, limit);
    return true;
}

void xp_threads_init(xp_threads *threads, xp_interner *strings) {
    *threads = (xp_threads){.strings = strings};
    xp_threads_rename(threads, (xp_task_ids){0, 0}, "swapper", 0);
}

void xp_threads_deinit(xp_threads *threads) {
    xp_threads_settle(threads);
    for (size_t i = 0; i < threads->newest_by_tid.count; i++)
        free_threads(threads->newest_by_tid.items[i].pointer);
    xp_map_deinit(&threads->newest_by_tid);
}
