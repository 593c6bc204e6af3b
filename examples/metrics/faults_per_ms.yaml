# How hard does each thread fault?
#   xperf stat -M examples/metrics/faults_per_ms.yaml --per-thread -- COMMAND
faults_per_ms:
  about: Page faults per millisecond of CPU time
  formula: faults / (cpu_ns / 1e6)
  events: { faults: page-faults, cpu_ns: task-clock }
  unit: /ms
  groups: [memory]
  params: { too_many: 100 } # --param too_many=500
  warn: value > too_many
  examples:
    - { faults: 50, cpu_ns: 2e6, expect: 25 }
    - { faults: 500, cpu_ns: 2e6, expect: 250, warns: true }
    - { faults: 50, cpu_ns: 0, expect: none }
