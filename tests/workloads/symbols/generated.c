// A JIT that puts two functions at one address, one after the other, and describes them in a perf
// map ("map") or a jitdump in the working folder ("dump"). Only the first runs under run_first.
// A second word has them called through the trampoline that Python 3.12 uses on x86-64.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
// push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
// stp x29, x30, [sp, #-16]!; mov x29, sp; 1: subs x0, x0, #1; b.ne 1b; ldp x29, x30, [sp], #16; ret
static const uint32_t loop[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

// sub $8,%rsp; call *%rcx; add $8,%rsp; ret
static const uint8_t python[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8, 0xc3};

static void (*code)(long rounds);
static void (*trampoline)(long rounds, long, long, void (*)(long));
static FILE *file;
static int dumps;

static uint64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void announce(const char *name, uint64_t index, void *start, size_t size) {
    if (dumps) {
        uint32_t prefix[] = {0, 56 + strlen(name) + 1 + size};
        uint64_t fields[] = {now(CLOCK_MONOTONIC),
                             getpid() * 0x100000001ULL,
                             (uintptr_t)start,
                             (uintptr_t)start,
                             size,
                             index};
        fwrite(prefix, sizeof prefix, 1, file);
        fwrite(fields, sizeof fields, 1, file);
        fwrite(name, strlen(name) + 1, 1, file);
        fwrite(start, size, 1, file);
    } else {
        fprintf(file, "%lx %zx %s\n", (long)start, size, name);
    }
    fflush(file);
}

static void run(void) {
    usleep(30000);
    for (uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 60000000;
         now(CLOCK_THREAD_CPUTIME_ID) < end;)
        trampoline ? trampoline(1000000, 0, 0, code) : code(1000000);
    usleep(30000);
}

__attribute__((noinline)) static void run_first(void) {
    announce("first function", 1, code, sizeof loop);
    run();
}

int main(int count, char **words) {
    char path[64];
    dumps = count > 1 && strcmp(words[1], "dump") == 0;
    sprintf(path, dumps ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    file = fopen(path, "w+");
    if (dumps) {
        uint32_t start[] = {0x4a695444, 1, 40, 0, 0, getpid()};
        uint64_t rest[] = {now(CLOCK_MONOTONIC), 0};
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
        fwrite(start, sizeof start, 1, file);
        fwrite(rest, sizeof rest, 1, file);
    }
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache((char *)code, (char *)code + sizeof loop);
    if (count > 2) {
        trampoline = memcpy((char *)code + 64, python, sizeof python);
        announce("py::f:a.py", 3, trampoline, sizeof python);
    }
    run_first();
    announce("second function", 2, code, sizeof loop);
    run();
    printf("%d\n", getpid());
    return 0;
}
