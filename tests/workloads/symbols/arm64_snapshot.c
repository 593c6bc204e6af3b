// With no libc, so that any clang can build it. From inside a signal handler it prints what the
// kernel would sample: x0 to x30, sp and pc, then the stack.
#define SEPARATE __attribute__((noinline))

static long snapshot[33];
static char *stack_top;
static volatile long sink;

static inline __attribute__((always_inline)) long call(long number, long a, long b, long c,
                                                       long d) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}

SEPARATE static void leaf(void) {
    __asm__ volatile("stp x29, x30, [%0, #232]; mov x9, sp; adr x10, .; stp x9, x10, [%0, #248]"
                     :
                     : "r"(snapshot)
                     : "x9", "x10", "memory");
    call(64, 1, (long)snapshot, sizeof snapshot, 0);
    call(64, 1, snapshot[31], stack_top - (char *)snapshot[31], 0);
}

SEPARATE static void varying_frame(long size) {
    volatile char bytes[size];
    bytes[0] = 1;
    leaf();
    sink += bytes[0];
}

SEPARATE static void on_signal(int number) {
    varying_frame(number + sink);
    sink++;
}

__asm__("nop; .type restorer, @function; restorer: mov x8, #139; svc 0; .size restorer, 8");
void restorer(void);

SEPARATE static void interrupted(void) {
    call(129, call(172, 0, 0, 0, 0), 10, 0, 0);
    sink++;
}

SEPARATE void begin(char *top) {
    stack_top = top;
    long action[] = {(long)on_signal, 0x04000000, (long)restorer, 0};
    call(134, 10, (long)action, 0, 8);
    interrupted();
    call(93, 0, 0, 0, 0);
}

__asm__(".global _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined x30\n"
        "mov x0, sp; bl begin; .cfi_endproc; .size _start, 8");
