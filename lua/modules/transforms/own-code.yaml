# A wait ends in the C library and the kernel, which say how a program waits but not why. Copy this file to add the
# frameworks that your programs wait in.
about: Hides the kernel, the C library and languages' runtimes, so that their cost goes to the program's own function
rules:
  - { in_kernel: true, hide: true }
  - object: ["libc.so*", "libc-2.*", "libpthread*", "librt*", "ld-*.so*", "libstdc++*", "libc++*", "libgcc_s*", "[[]vdso]"]
    hide: true
  # Interpreters and virtual machines. The code that they run is not in these files.
  - object: ["python3*", "libpython3*", "libjvm.so", "libjava.so", "libjli.so", "libnio.so", node, "libnode*", "libuv*",
      "ruby*", "libruby*", "php*", "libphp*"]
    hide: true
  # What programs link statically or inline: C, C++, Rust and Go.
  - match: [_start, "__libc_*", "__pthread_*", "___pthread_*", "pthread_*", "__lll_*", "__futex_*", "__gthread_*", "__syscall*",
      syscall, nanosleep, __nanosleep, "clock_nanosleep", "__clock_nanosleep", usleep, sleep, "__sleep",
      "std::*", "__gnu_cxx::*", "<std::*", "core::*", "<core::*", "<alloc::*", "parking_lot*", "mio::*",
      "runtime.*", "runtime/*", "syscall.*", "sync.*", "time.Sleep", "os.*", "net.*", "internal/*"]
    hide: true
examples:
  - stack: [_start, main, flush, "std::mutex::lock", { name: __lll_lock_wait, object: libc.so.6 },
      { name: futex_wait, in_kernel: true }]
    gives: [main, flush]
