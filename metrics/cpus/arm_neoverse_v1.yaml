# Neoverse V1: a mispredicted branch stalls the front end for four cycles.
# Source: the formulas of Arm's neoverse_v1_r1p2_pmu.json, as quoted elsewhere; the file itself was not read.
frontend_recovery_slots:
  about: Stalled slots of the front end that were recovery from a wrong guess
  formula: 4 * num_slots * misses
  events:
    misses: br_mis_pred
  examples: { num_slots: 8, misses: 2, expect: 64 }
