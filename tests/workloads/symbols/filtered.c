// Loads a BPF socket filter called "busy_filter", says so, and then runs it until it is killed.
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
    enum { LENGTH = 2000, REFUSED = 77 };
    static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                                  .insn_cnt = LENGTH,
                                  .prog_name = "busy_filter"},
                          run;
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "";
    long fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    puts(fd < 0 ? "refused" : "loaded");
    fflush(stdout);
    static char packet[64];
    run.test.prog_fd = fd;
    run.test.repeat = 1000;
    run.test.data_in = (uintptr_t)packet;
    run.test.data_size_in = sizeof packet;
    while (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) == 0)
        continue;
    return REFUSED;
}
