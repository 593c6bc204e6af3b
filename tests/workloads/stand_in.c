// Plays the part of `./app` and `./server` in the manual's examples. It serves a few requests, or
// with --serve goes on for a minute.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile unsigned long checksum;

__attribute__((noinline)) void parse(const char *text, size_t size) {
    for (size_t i = 0; i < size; i++)
        checksum += (unsigned char)text[i];
}

__attribute__((noinline)) void handle_request(size_t size) {
    char *text = malloc(size);
    if (!text)
        abort();
    memset(text, 'x', size);
    parse(text, size);
    free(text);
}

int main(int count, char **words) {
    int requests = count > 1 && strcmp(words[1], "--serve") == 0 ? 6000 : 5;
    for (int i = 0; i < requests; i++) {
        handle_request(1 << 20);
        usleep(requests > 5 ? 10000 : 1000);
    }
    return 0;
}
