# Neoverse V3 and N3 count the cycles in which the front end recovers from a flush.
# Source: Linux, tools/perf/pmu-events/arch/arm64/arm/neoverse-v3/metrics.json.
pipeline_width:
  about: Slots in a cycle
  formula: 10
  examples: { expect: 10 }

frontend_recovery_slots:
  about: Stalled slots of the front end that were recovery from a wrong guess
  formula: pipeline_width * flushing
  events:
    flushing: r8162/name=stall_frontend_flush/
  examples: { pipeline_width: 10, flushing: 2, expect: 20 }
