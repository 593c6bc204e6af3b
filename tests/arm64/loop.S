// Runs a loop of two instructions a million times for each word of its command line. With five
// instructions around it, and the last of them the call that exits, the count is known exactly.
    .globl _start
    .type _start, %function
_start:
    ldr x0, [sp]
    ldr x1, =1000000
    mul x0, x0, x1
1:  subs x0, x0, #1
    b.ne 1b
    mov x8, #93 // exit
    svc #0
    .size _start, . - _start
