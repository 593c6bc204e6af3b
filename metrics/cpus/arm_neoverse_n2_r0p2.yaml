# Before revision r0p3, Neoverse N2 counts one stalled slot too many in each cycle.
# Source: Linux, tools/perf/pmu-events/arch/arm64/arm/neoverse-n2-v2/metrics.json.
phantom_slots:
  about: Stalls that the hardware counts and that did not happen
  formula: clock
  events:
    clock: cpu_cycles
  examples: { clock: 7, expect: 7 }
