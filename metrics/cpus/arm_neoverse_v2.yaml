# Neoverse V2 and N2: a mispredicted branch stalls the front end for one cycle and the back end for three.
# Sources: xinydev/telemetry-solution, neoverse-v2.json; Linux, tools/perf/pmu-events/arch/arm64/arm/neoverse-n2-v2.
pipeline_width:
  about: Slots in a cycle
  formula: 8
  examples: { expect: 8 }

frontend_recovery_slots:
  about: Stalled slots of the front end that were recovery from a wrong guess
  formula: pipeline_width * misses
  events:
    misses: br_mis_pred
  examples: { pipeline_width: 8, misses: 2, expect: 16 }

backend_recovery_slots:
  about: Stalled slots of the back end that were recovery from a wrong guess
  formula: 3 * pipeline_width * misses
  events:
    misses: br_mis_pred
  examples: { pipeline_width: 8, misses: 2, expect: 48 }
