#include "base/mapped.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/map.h"
#include "base/parallel.h"
#include "xperf/signals.h"

// Global, for the handler. That may take the lock, since no mapped file is read while it is held.
static struct {
    pthread_mutex_t lock;
    xp_map sizes; // by address
    int (*before_exit)(void);
} inputs = {.lock = PTHREAD_MUTEX_INITIALIZER};

void *xp_map_input(int fd, off_t offset, size_t size, int flags) {
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | flags, fd, offset);
    if (bytes == MAP_FAILED)
        return NULL;
    XP_HOLD(&inputs.lock);
    xp_map_ensure(&inputs.sizes, (uintptr_t)bytes)->number = size;
    return bytes;
}

void xp_unmap_input(const void *bytes, size_t size) {
    pthread_mutex_lock(&inputs.lock);
    xp_map_remove(&inputs.sizes, (uintptr_t)bytes);
    pthread_mutex_unlock(&inputs.lock);
    munmap((void *)bytes, size);
}

void xp_before_input_failure(int (*clean_up)(void)) {
    inputs.before_exit = clean_up;
}

static bool is_in_input(uintptr_t page) {
    XP_HOLD(&inputs.lock);
    for (size_t i = 0; i < inputs.sizes.count; i++)
        if (page - inputs.sizes.items[i].key < inputs.sizes.items[i].number)
            return true;
    return false;
}

static bool replace_with_zeros(const void *address) {
    size_t size = getpagesize();
    uintptr_t page = (uintptr_t)address / size * size;
    return !is_in_input(page) && mmap((void *)page, size, PROT_READ,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void handle_bus_error(int number, siginfo_t *info, void *context) {
    (void)number;
    (void)context;
    int saved_errno = errno;
    if (info->si_code == BUS_ADRERR && replace_with_zeros(info->si_addr)) {
        errno = saved_errno;
        return;
    }
    if (inputs.before_exit)
        inputs.before_exit();
    static const char message[] =
        "xperf: an input file was truncated, changed or became unreadable while it was being read; "
        "run the command again\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(1);
}

void xp_handle_truncated_files(void) {
    struct sigaction action = {.sa_sigaction = handle_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
}
