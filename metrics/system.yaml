# What the kernel counts by itself, so these work with no PMU. Those on tracepoints need root.
cpu_seconds:
  about: CPU time, in user space and in the kernel
  formula: cpu_ns / 1e9
  events: { cpu_ns: task-clock }
  unit: s
  groups: [cpu]
  examples: { cpu_ns: 15e8, expect: 1.5 }

elapsed_seconds:
  about: Time on the wall clock
  formula: duration_time
  unit: s
  groups: [cpu]
  examples: { duration_time: 2, expect: 2 }

kernel_time_share:
  about: Share of a launched command's CPU time that it spent in the kernel
  formula: 100 * system_time / (user_time + system_time)
  unit: "%"
  groups: [cpu]
  examples: { user_time: 3, system_time: 1, expect: 25 }

time_slice:
  about: CPU time between context switches; short slices mean blocking or contention
  formula: cpu_ns / 1e3 / switches
  events: { cpu_ns: task-clock, switches: context-switches }
  unit: us
  groups: [sched]
  examples:
    - { cpu_ns: 2e6, switches: 4, expect: 500 }
    - { cpu_ns: 2e6, switches: 0, expect: none }

migrations_per_switch:
  about: Moves to another CPU per context switch; each move leaves warm caches behind
  formula: moves / switches
  events: { moves: cpu-migrations, switches: context-switches }
  groups: [sched]
  examples: { moves: 5, switches: 20, expect: 0.25 }

major_fault_share:
  about: Share of page faults that waited for storage
  formula: 100 * major / (major + minor)
  events: { major: major-faults, minor: minor-faults }
  unit: "%"
  warn: value > 1
  groups: [faults]
  examples: { major: 5, minor: 95, expect: 5, warns: true }

major_faults_per_second:
  about: Page faults that waited for storage, per second on the wall clock
  formula: major / duration_time
  events: { major: major-faults }
  unit: /sec
  groups: [faults, io]
  examples: { major: 30, duration_time: 2, expect: 15 }

syscalls_per_second:
  about: System calls per CPU second
  formula: calls / (cpu_ns / 1e9)
  events: { calls: "raw_syscalls:sys_enter", cpu_ns: task-clock }
  unit: /sec
  groups: [syscalls]
  examples: { calls: 500, cpu_ns: 25e7, expect: 2000 }

cpu_per_syscall:
  about: CPU time between system calls; a few microseconds suggests batching them
  formula: 1e6 / syscalls_per_second
  unit: us
  warn: value < 5
  groups: [syscalls]
  examples: { calls: 500, cpu_ns: 25e7, expect: 500 }

futex_share:
  about: Share of system calls that wait on a lock or a condition, or wake a waiter
  formula: 100 * futex / calls
  events: { futex: "syscalls:sys_enter_futex", calls: "raw_syscalls:sys_enter" }
  unit: "%"
  groups: [syscalls]
  examples: { futex: 10, calls: 40, expect: 25 }

reads_per_second:
  about: Calls of read and pread per second on the wall clock
  formula: (read + pread) / duration_time
  events: { read: "syscalls:sys_enter_read", pread: "syscalls:sys_enter_pread64" }
  unit: /sec
  groups: [io]
  examples: { read: 30, pread: 10, duration_time: 2, expect: 20 }

writes_per_second:
  about: Calls of write and pwrite per second on the wall clock
  formula: (write + pwrite) / duration_time
  events: { write: "syscalls:sys_enter_write", pwrite: "syscalls:sys_enter_pwrite64" }
  unit: /sec
  groups: [io]
  examples: { write: 30, pwrite: 10, duration_time: 4, expect: 10 }

block_ios_per_second:
  about: Requests queued for block devices per second on the wall clock
  formula: queued / duration_time
  events: { queued: "block:block_bio_queue" }
  unit: /sec
  groups: [io]
  examples: { queued: 300, duration_time: 2, expect: 150 }

read_size:
  about: The median size that read was asked for
  formula: size
  events:
    size: { event: "syscalls:sys_enter_read", field: count, stat: median }
  unit: B
  groups: [io_sizes]
  examples: { size: 4096, expect: 4096 }

write_size:
  about: The median size that write was given
  formula: size
  events:
    size: { event: "syscalls:sys_enter_write", field: count, stat: median }
  unit: B
  groups: [io_sizes]
  examples: { size: 512, expect: 512 }
