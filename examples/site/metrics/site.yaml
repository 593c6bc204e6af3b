touched_mib:
  about: Memory touched for the first time
  formula: faults * page_size / 1048576
  events: { faults: page-faults }
  params: { page_size: 4096 }
  unit: MiB
  groups: [site]
  examples:
    - { faults: 512, expect: 2 }

touched_mib_per_second:
  about: Memory touched for each second of CPU time
  formula: touched_mib / (cpu_ns / 1e9)
  events: { cpu_ns: task-clock }
  unit: MiB/s
  groups: [site]
  warn: value > 1000
  examples:
    - { touched_mib: 2, cpu_ns: 5e8, expect: 4 }
    - { touched_mib: 2000, cpu_ns: 1e9, expect: 2000, warns: true }
