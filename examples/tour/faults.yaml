faults_per_cpu_ms:
  about: Page faults per millisecond of CPU time
  formula: faults / (cpu_ns / 1e6)
  events: { faults: page-faults, cpu_ns: task-clock }
  unit: /ms
  examples:
    - { faults: 50, cpu_ns: 2e6, expect: 25 }
