// A 32-bit x86 program that needs no library: 100 getpid, then 5 writes of no bytes, in a process
// and in its child. As 64-bit calls those numbers are writev and stat.
.globl _start
_start:
    mov $2, %eax // fork
    int $0x80
    mov $100, %esi
1:  mov $20, %eax // getpid
    int $0x80
    dec %esi
    jnz 1b
    mov $5, %esi
2:  mov $4, %eax // write
    mov $1, %ebx
    mov %esp, %ecx
    xor %edx, %edx
    int $0x80
    dec %esi
    jnz 2b
    mov $7, %eax // waitpid
    mov $-1, %ebx
    xor %ecx, %ecx
    int $0x80
    mov $1, %eax // exit
    xor %ebx, %ebx
    int $0x80
