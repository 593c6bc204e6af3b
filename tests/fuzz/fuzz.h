#pragma once
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "xperf/file.h"
#include "xperf/recording.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

// An input may have two parts, with "<SPLIT>" between. Leaves the first and returns the second.
static inline xp_bytes split_input(xp_bytes *input) {
    static const char mark[] = "<SPLIT>";
    const uint8_t *end = input->bytes + input->size;
    const uint8_t *at = memmem(input->bytes, input->size, mark, strlen(mark));
    if (!at)
        return (xp_bytes){end, 0};
    input->size = at - input->bytes;
    return (xp_bytes){at + strlen(mark), end - at - strlen(mark)};
}

static inline void append(int fd, const void *bytes, size_t size) {
    if (xp_write_all(fd, bytes, size))
        abort();
}

static inline int memory_file(xp_bytes contents) {
    int fd = memfd_create("input", MFD_CLOEXEC);
    append(fd, contents.bytes, contents.size);
    return fd;
}
