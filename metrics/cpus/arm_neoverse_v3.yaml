# Neoverse V3 and N3 count the cycles in which the front end recovers from a flush.
# Source: the linux-kernel patches that add their metrics to tools/perf/pmu-events/arch/arm64.
frontend_recovery_slots:
  about: Stalled slots of the front end that were recovery from a wrong guess
  formula: num_slots * flushing
  events:
    flushing: r8162/name=stall_frontend_flush/
  examples: { num_slots: 10, flushing: 2, expect: 20 }
