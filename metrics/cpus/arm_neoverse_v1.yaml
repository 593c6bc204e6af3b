# Neoverse V1: a mispredicted branch stalls the front end for four cycles.
# Source: Linux, tools/perf/pmu-events/arch/arm64/arm/neoverse-v1/metrics.json.
pipeline_width:
  about: Slots in a cycle
  formula: 8
  examples: { expect: 8 }

frontend_recovery_slots:
  about: Stalled slots of the front end that were recovery from a wrong guess
  formula: 4 * pipeline_width * misses
  events:
    misses: br_mis_pred
  examples: { pipeline_width: 8, misses: 2, expect: 64 }
