#pragma once
// The inside of a set of held files: held.c takes and finds them, held_release.c lets them go.

#include "base/map.h"
#include "base/parallel.h"
#include "symbols/elf_file.h"
#include "symbols/process.h"

typedef enum xp_held_state {
    XP_HELD_IN_USE,
    XP_HELD_UNUSED, // its last samples may still be in the kernel's rings
    XP_HELD_UNREAD, // they lie within `read_by` bytes
    XP_HELD_DUE,
} xp_held_state;

typedef struct xp_held_file {
    uint64_t key;
    int fd; // an O_PATH descriptor, or a copy's; -1 if it had to be given up
    char *path;
    struct stat status;   // of the file itself
    uint64_t copied_size; // 0 unless it is a copy
    unsigned users;       // the processes that list it
    int32_t last_user;
    xp_held_state state;
    uint64_t unused_since_ns, unused_since_round, read_by;
    uint64_t costly_sweeps; // how many have found that holding it costs disk space or memory
    // For the folder of a perf map.
    xp_jit_process process;
    int32_t inner_pid;
} xp_held_file;

typedef struct xp_held_process {
    int32_t parent;
    bool has_called_exec, has_ended;
    struct {
        xp_held_file **items;
        size_t count, capacity;
    } files;
} xp_held_process;

struct xp_held_files {
    pthread_mutex_t lock;
    unsigned sharers;
    xp_map files;     // by key
    xp_map processes; // by pid
    xp_map exiting;   // the pids whose first thread has ended
    xp_map versions;  // by path and inode, for files that were mapped with no build-id
    uint32_t first_version, last_version; // the first is above any that has been forgotten
    uint64_t copied_size, round;
    uint64_t swept_at_ns, sought_exits_at_ns;
    bool has_reader;
};

// A stalled recorder's thread is cancelled, and must not take the lock with it.
typedef struct xp_held_guard {
    xp_held_files *held;
    int cancel_state;
} xp_held_guard;

static inline xp_held_guard xp_held_enter(xp_held_files *held) {
    xp_held_guard guard = {held, 0};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
    pthread_mutex_lock(&held->lock);
    return guard;
}

static inline void xp_held_leave(const xp_held_guard *guard) {
    pthread_mutex_unlock(&guard->held->lock);
    pthread_setcancelstate(guard->cancel_state, NULL);
}

// Holds the set's lock to the end of the scope. The functions below need it.
#define XP_HELD_LOCK(held)                                                                         \
    XP_CLEANUP(xp_held_leave) __attribute__((unused)) xp_held_guard guard = xp_held_enter(held)

xp_held_file *xp_held_find(const xp_held_files *held, const xp_dso_identity *identity);
xp_held_process *xp_held_process_of(xp_held_files *held, int32_t pid);
void xp_held_use(xp_held_process *process, xp_held_file *file);
// Swaps the descriptor for a copy. False if it is not a binary, or there is no room for it.
bool xp_held_copy(xp_held_files *held, xp_held_file *file);
void xp_held_close(xp_held_files *held, xp_held_file *file);
