#include "perfdata/relay.h"

#include <unistd.h>

#include "base/memory.h"
#include "base/output.h"
#include "base/parallel.h"
#include "xperf/file.h"

enum { LONGEST_QUEUE = 64 << 20 };

struct xp_relay {
    int fd;
    xp_background pump;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    xp_output queue;
    bool closing, overflowed;
};

static void *pump(void *context) {
    xp_relay *relay = context;
    XP_CLEANUP(xp_output_deinit) xp_output taken = {.fd = -1};
    for (bool last = false; !last;) {
        pthread_mutex_lock(&relay->lock);
        while (!relay->queue.size && !relay->closing)
            pthread_cond_wait(&relay->changed, &relay->lock);
        xp_output spare = taken;
        taken = relay->queue;
        relay->queue = spare;
        relay->queue.size = 0;
        last = relay->closing;
        pthread_mutex_unlock(&relay->lock);
        xp_error_free(xp_write_all(relay->fd, taken.bytes, taken.size));
    }
    return NULL;
}

xp_relay *xp_relay_new(int fd) {
    xp_relay *relay = xp_alloc(1, sizeof *relay);
    *relay = (xp_relay){.fd = fd,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .queue.fd = -1};
    relay->overflowed = xp_background_try(&relay->pump, pump, relay) != 0;
    return relay;
}

void xp_relay_put(xp_relay *relay, const void *bytes, size_t size) {
    pthread_mutex_lock(&relay->lock);
    relay->overflowed |= relay->queue.size > LONGEST_QUEUE;
    if (!relay->overflowed)
        xp_output_write(&relay->queue, bytes, size);
    pthread_cond_signal(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
}

bool xp_relay_close(xp_relay *relay) {
    pthread_mutex_lock(&relay->lock);
    relay->closing = true;
    pthread_cond_signal(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
    xp_background_wait(&relay->pump);
    bool whole = !relay->overflowed;
    close(relay->fd);
    xp_output_deinit(&relay->queue);
    free(relay);
    return whole;
}
