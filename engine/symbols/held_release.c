// Follows the processes that map held files, and lets each file go once nothing needs it.
#include "base/clock.h"
#include "symbols/held.h"
#include "symbols/held_set.h"
#include "symbols/process.h"

// After a process has ended, its last samples wait in the rings, in the unwinding stage, and for
// the marks that let a reader order them.
enum { SETTLING_ROUNDS = 5, SETTLING_NS = 200000000 };
static const uint64_t SWEEP_NS = 500000000, SEEK_EXITS_NS = 10000000000;
enum { MOST_SWEEPS_BETWEEN_CHECKS = 64 };

void xp_held_note_fork(xp_held_files *held, int32_t pid, int32_t parent) {
    if (!held)
        return;
    XP_HELD_LOCK(held);
    xp_held_process_of(held, pid)->parent = parent;
}

void xp_held_note_exec(xp_held_files *held, int32_t pid) {
    if (!held)
        return;
    XP_HELD_LOCK(held);
    xp_held_process_of(held, pid)->has_called_exec = true;
}

void xp_held_note_exit(xp_held_files *held, int32_t pid) {
    if (!held)
        return;
    XP_HELD_LOCK(held);
    xp_map_ensure(&held->exiting, pid);
}

static xp_held_process *find_process(const xp_held_files *held, uint64_t pid) {
    const xp_map_entry *entry = xp_map_find(&held->processes, pid);
    return entry ? entry->pointer : NULL;
}

static bool mark_ended_processes(xp_held_files *held) {
    bool any = false;
    for (size_t i = held->exiting.count; i-- > 0;) {
        uint64_t pid = held->exiting.items[i].key;
        xp_held_process *process = find_process(held, pid);
        if (process && xp_process_is_running((int32_t)pid))
            continue; // its other threads run on
        if (process)
            any = process->has_ended = true;
        xp_map_remove(&held->exiting, pid);
    }
    return any;
}

// A daemon goes on using the files that were mapped by the parent that it has outlived.
static void inherit_from_ended(const xp_held_files *held, xp_held_process *child) {
    const xp_held_process *parent;
    for (size_t left = held->processes.count; left > 0; left--) {
        parent = find_process(held, child->parent);
        if (!parent || !parent->has_ended)
            return;
        for (size_t i = 0; !child->has_called_exec && i < parent->files.count; i++)
            xp_held_use(child, parent->files.items[i]);
        child->has_called_exec |= parent->has_called_exec;
        child->parent = parent->parent;
    }
}

static void forget_ended_processes(xp_held_files *held) {
    for (size_t i = 0; i < held->processes.count; i++) {
        xp_held_process *process = held->processes.items[i].pointer;
        if (!process->has_ended)
            inherit_from_ended(held, process);
    }
    for (size_t i = held->processes.count; i-- > 0;) {
        xp_map_entry entry = held->processes.items[i];
        xp_held_process *process = entry.pointer;
        if (!process->has_ended)
            continue;
        for (size_t j = 0; j < process->files.count; j++)
            process->files.items[j]->users--;
        free(process->files.items);
        free(process);
        xp_map_remove(&held->processes, entry.key);
    }
}

static void seek_exits(xp_held_files *held) {
    for (size_t i = 0; i < held->processes.count; i++)
        if (!xp_process_is_running((int32_t)held->processes.items[i].key))
            xp_map_ensure(&held->exiting, held->processes.items[i].key);
}

static bool is_deleted(const xp_held_file *file) {
    struct stat status;
    return !file->copied_size && fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode) &&
           !status.st_nlink;
}

static void stop_using(xp_held_process *process, xp_held_file *file) {
    for (size_t i = 0; process && i < process->files.count; i++) {
        if (process->files.items[i] == file) {
            process->files.items[i] = process->files.items[--process->files.count];
            file->users--;
            return;
        }
    }
}

// A copy takes memory, and a deleted file its space. That is a loss only once no process maps it.
// But the kernel does not report dlclose, so the process has to be asked, ever more rarely.
static void check_if_costly(xp_held_files *held, xp_held_file *file, bool follows_processes) {
    if (file->fd < 0 || !(file->copied_size || is_deleted(file)))
        return;
    uint64_t sweeps = ++file->costly_sweeps;
    bool is_time = !(sweeps & (sweeps - 1)) || sweeps % MOST_SWEEPS_BETWEEN_CHECKS == 0;
    if (!is_time || xp_process_maps(file->last_user, file->path))
        return;
    if (follows_processes && file->users == 1 && xp_process_is_running(file->last_user))
        stop_using(find_process(held, file->last_user), file);
    // One that cannot be copied is at least read, if it is about to be.
    if (!file->copied_size && !xp_held_copy(held, file) && file->users)
        xp_held_close(held, file);
}

static void advance_state(const xp_held_files *held, xp_held_file *file, uint64_t size,
                          uint64_t now) {
    if (file->state == XP_HELD_IN_USE && !file->users) {
        file->state = XP_HELD_UNUSED;
        file->unused_since_ns = now;
        file->unused_since_round = held->round;
    } else if (file->state == XP_HELD_UNUSED && now - file->unused_since_ns > SETTLING_NS &&
               held->round - file->unused_since_round >= SETTLING_ROUNDS) {
        file->state = held->has_reader ? XP_HELD_UNREAD : XP_HELD_DUE;
        file->read_by = size;
    }
}

static void release_due(xp_held_files *held) {
    for (size_t i = held->files.count; i-- > 0;) {
        xp_held_file *file = held->files.items[i].pointer;
        if (file->state != XP_HELD_DUE)
            continue;
        xp_held_close(held, file);
        xp_map_remove(&held->files, file->key);
        free(file->path);
        free(file);
    }
}

void xp_held_end_round(xp_held_files *held, uint64_t size, bool follows_processes) {
    if (!held)
        return;
    XP_HELD_LOCK(held);
    uint64_t now = xp_monotonic_ns();
    if (held->round++ == 0)
        held->swept_at_ns = held->sought_exits_at_ns = now;
    if (follows_processes && now - held->sought_exits_at_ns > SEEK_EXITS_NS) {
        held->sought_exits_at_ns = now;
        seek_exits(held);
    }
    if (mark_ended_processes(held))
        forget_ended_processes(held);
    bool sweeps = now - held->swept_at_ns > SWEEP_NS;
    if (sweeps)
        held->swept_at_ns = now;
    for (size_t i = 0; i < held->files.count; i++) {
        advance_state(held, held->files.items[i].pointer, size, now);
        if (sweeps)
            check_if_costly(held, held->files.items[i].pointer, follows_processes);
    }
    if (!held->has_reader)
        release_due(held);
}

bool xp_held_note_read(xp_held_files *held, uint64_t size) {
    if (!held)
        return false;
    XP_HELD_LOCK(held);
    held->has_reader = true;
    bool any = false;
    for (size_t i = 0; i < held->files.count; i++) {
        xp_held_file *file = held->files.items[i].pointer;
        if (file->state == XP_HELD_UNREAD && file->read_by <= size) {
            file->state = XP_HELD_DUE;
            any = true;
        }
    }
    return any;
}

bool xp_held_is_due(xp_held_files *held, const xp_dso_identity *identity) {
    XP_HELD_LOCK(held);
    const xp_held_file *file = xp_held_find(held, identity);
    return file && file->state == XP_HELD_DUE;
}

void xp_held_release_due(xp_held_files *held) {
    XP_HELD_LOCK(held);
    release_due(held);
}
