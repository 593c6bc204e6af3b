# Arm's architectural events. The kernel names only those that the CPU has, and states its slots in a cycle.
# Sources: xinydev/telemetry-solution, neoverse-v2.json; Linux, tools/perf/pmu-events/arch/arm64/sbsa.json.
pipeline_width:
  about: Slots in a cycle. A virtual machine may not state them, so the files of known CPUs do
  formula: num_slots
  examples: { num_slots: 8, expect: 8 }

pipeline_slots:
  about: All issue slots
  formula: pipeline_width * clock
  events:
    clock: cpu_cycles
  examples: { pipeline_width: 8, clock: 10, expect: 80 }

frontend_slots:
  about: Slots that the front end left empty
  formula: front - phantom_slots - frontend_recovery_slots
  events:
    front: stall_slot_frontend
  examples: { front: 7, expect: 7 }

backend_slots:
  about: Slots that the back end left empty
  formula: back - backend_recovery_slots
  events:
    back: stall_slot_backend
  examples: { back: 7, expect: 7 }

issued_slots:
  about: Slots that were not stalled
  formula: pipeline_slots - (stalled - phantom_slots)
  events:
    stalled: stall_slot
  examples: { pipeline_slots: 80, stalled: 30, expect: 50 }

retiring_slots:
  about: Slots whose operations retired
  formula: issued_slots * retired / issued
  events:
    retired: op_retired
    issued: op_spec
  examples: { issued_slots: 50, retired: 9, issued: 10, expect: 45 }

bad_speculation_slots:
  about: Slots wasted on wrong guesses
  formula: issued_slots - retiring_slots + frontend_recovery_slots + backend_recovery_slots
  examples: { issued_slots: 50, retired: 9, issued: 10, expect: 5 }

frontend_recovery_slots:
  about: Stalled slots of the front end that were recovery from a wrong guess
  formula: 0
  examples: { expect: 0 }

backend_recovery_slots:
  about: Stalled slots of the back end that were recovery from a wrong guess
  formula: 0
  examples: { expect: 0 }

phantom_slots:
  about: Stalls that the hardware counts and that did not happen
  formula: 0
  examples: { expect: 0 }

l2_mpki:
  about: Refills of the level 2 cache, per thousand instructions
  formula: 1000 * misses / instructions
  events:
    misses: l2d_cache_refill
  unit: MPKI
  groups: [cache]
  examples: { misses: 3, instructions: 2000, expect: 1.5 }

dtlb_mpki:
  about: Walks of the page tables for data, per thousand instructions
  formula: 1000 * misses / instructions
  events:
    misses: dtlb_walk
  unit: MPKI
  groups: [tlb]
  examples: { misses: 3, instructions: 2000, expect: 1.5 }

itlb_mpki:
  about: Walks of the page tables for code, per thousand instructions
  formula: 1000 * misses / instructions
  events:
    misses: itlb_walk
  unit: MPKI
  groups: [tlb]
  examples: { misses: 3, instructions: 2000, expect: 1.5 }

memory_lines_read:
  about: Reads that missed the last-level cache. The cores see no writes to memory, nor devices' traffic
  formula: reads
  events:
    reads: ll_cache_miss_rd
  examples: { reads: 7, expect: 7 }
