// A toy server with one fault of each kind, for docs/guide.md. `./shop [ITEMS]` serves 300 requests
// on each of two threads, over a catalogue of that many items.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))

enum { REQUESTS = 300 };

static long items = 200000;
static volatile unsigned long total;
static char *volatile last_session;
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;

// Slow: it looks at every item.
FUNCTION static void find_item(void) {
    for (long item = 0; item < items; item++)
        total += item;
}

// Slower still, but only the rare report needs it.
FUNCTION static void rebuild_index(void) {
    for (long item = 0; item < 60 * items; item++)
        total ^= item;
}

// It holds the lock while it waits for the disk.
FUNCTION static void write_ledger(void) {
    pthread_mutex_lock(&ledger_lock);
    usleep(2000);
    pthread_mutex_unlock(&ledger_lock);
}

// Nothing frees a session.
FUNCTION static void open_session(void) {
    last_session = malloc(16384);
    if (last_session)
        memset(last_session, 0, 16384);
}

FUNCTION void handle(const char *path) {
    open_session();
    find_item();
    if (strcmp(path, "/buy") == 0)
        write_ledger();
    if (strcmp(path, "/report") == 0)
        rebuild_index();
    total++;
}

static void *serve(void *unused) {
    for (int request = 1; request <= REQUESTS; request++)
        handle(request % 150 == 0 ? "/report" : request % 3 == 0 ? "/buy" : "/browse");
    return unused;
}

int main(int count, char **words) {
    pthread_t other;
    items = count > 1 ? atol(words[1]) : items;
    pthread_create(&other, NULL, serve, NULL);
    serve(NULL);
    return pthread_join(other, NULL);
}
