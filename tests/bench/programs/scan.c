// The floor for reading a recording: one thread maps it and counts samples by their first word.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DATA_OFFSET = 5, DATA_SIZE = 6, SLOT_BITS = 16 };

int main(int argc, char **argv) {
    static uint32_t counts[1 << SLOT_BITS];
    int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
    const uint64_t *file = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED) {
        perror("scan RECORDING");
        return 1;
    }
    const char *at = (const char *)file + file[DATA_OFFSET], *end = at + file[DATA_SIZE];
    while (at < end) {
        const struct perf_event_header *record = (const void *)at;
        if (record->type == PERF_RECORD_SAMPLE)
            counts[*(const uint64_t *)(record + 1) * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS)]++;
        at = record->size ? at + record->size : end;
    }
    uint64_t samples = 0;
    for (size_t i = 0; i < 1 << SLOT_BITS; i++)
        samples += counts[i];
    printf("%lu|\n", samples);
    return 0;
}
