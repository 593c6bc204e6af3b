about: Our own code, with the kernel and the system's libraries as one frame each
rules:
  - { match: [_start, __libc_start_*], hide: true }
  - { in_kernel: true, name: "[kernel]", fold: true }
  - { path: [/usr/lib/*, /lib/*, /lib64/*], name: "[libraries]", fold: true }
examples:
  - stack:
      - _start
      - main
      - { name: fwrite, path: /usr/lib/libc.so.6 }
      - { name: write, path: /usr/lib/libc.so.6 }
      - { name: ksys_write, in_kernel: true }
      - { name: vfs_write, in_kernel: true }
    gives: [main, "[libraries]", "[kernel]"]
