# Top-down analysis. Each cycle the CPU has a few slots in which to issue operations, and each slot is retired, wasted
# on a wrong guess, or left empty by the front end or the back end. The largest share says where to look.
#
# The tree is the same everywhere. The *_slots metrics at the end say how to count, here with the kernel's topdown-*
# events; the files in cpus/ override those that differ on a CPU.
# Source of the tree, the thresholds and the sums: intel/perfmon, SPR/metrics/sapphirerapids_metrics.json.
frontend_bound:
  about: Slots left empty because fetching and decoding supplied nothing; suspect large or scattered code
  formula: 100 * frontend_slots / pipeline_slots
  level: 1
  groups: [PipelineL1]
  unit: "%"
  range: &share [-5, 105] # corrections and multiplexing overshoot a little
  warn: value > 15
  sample: L1-icache-load-misses
  examples: { frontend_slots: 20, pipeline_slots: 100, expect: 20, warns: true }

bad_speculation:
  about: Slots wasted on operations that never retired, and on recovering from them
  formula: 100 * bad_speculation_slots / pipeline_slots
  level: 1
  groups: [PipelineL1]
  unit: "%"
  range: *share
  warn: value > 15
  sample: branch-misses
  examples: { bad_speculation_slots: 5, pipeline_slots: 100, expect: 5, warns: false }

backend_bound:
  about: Slots left empty because execution could take no more; suspect cache misses or long chains of dependencies
  formula: 100 * backend_slots / pipeline_slots
  level: 1
  groups: [PipelineL1]
  unit: "%"
  range: *share
  warn: value > 20
  sample: cycles
  examples: { backend_slots: 445289789131, pipeline_slots: 751979445222, expect: 59.2, warns: true }

retiring:
  about: Slots that did useful work; when this is high, only doing less work or using wider instructions helps
  formula: 100 * retiring_slots / pipeline_slots
  level: 1
  groups: [PipelineL1]
  unit: "%"
  range: *share
  warn: value > 70
  sample: instructions
  examples: { retiring_slots: 76, pipeline_slots: 200, expect: 38, warns: false }

fetch_latency:
  about: The front end supplied nothing at all, as after a miss in the instruction cache or its TLB
  formula: 100 * fetch_latency_slots / pipeline_slots
  level: 2
  groups: [PipelineL2]
  parent: frontend_bound
  unit: "%"
  range: *share
  warn: value > 10 and frontend_bound > 15
  examples: { fetch_latency_slots: 12, frontend_slots: 20, pipeline_slots: 100, expect: 12, warns: true }

fetch_bandwidth:
  about: The front end supplied some operations but not enough, as when they come from the decoders
  formula: 100 * max(frontend_slots - fetch_latency_slots, 0) / pipeline_slots
  level: 2
  groups: [PipelineL2]
  parent: frontend_bound
  unit: "%"
  range: *share
  warn: value > 20
  examples: { fetch_latency_slots: 12, frontend_slots: 20, pipeline_slots: 100, expect: 8 }

branch_mispredicts:
  about: Slots lost to mispredicted branches
  formula: 100 * mispredict_slots / pipeline_slots
  level: 2
  groups: [PipelineL2]
  parent: bad_speculation
  unit: "%"
  range: *share
  warn: value > 10 and bad_speculation > 15
  examples: { mispredict_slots: 12, bad_speculation_slots: 14, pipeline_slots: 100, expect: 12, warns: false }

machine_clears:
  about: Slots lost when the pipeline restarted, as after a conflict in memory ordering or self-modifying code
  formula: 100 * max(bad_speculation_slots - mispredict_slots, 0) / pipeline_slots
  level: 2
  groups: [PipelineL2]
  parent: bad_speculation
  unit: "%"
  range: *share
  warn: value > 10 and bad_speculation > 15
  sample: cycles
  examples: { mispredict_slots: 12, bad_speculation_slots: 14, pipeline_slots: 100, expect: 2 }

memory_bound:
  about: The back end waited for loads or stores
  formula: 100 * memory_slots / pipeline_slots
  level: 2
  groups: [PipelineL2]
  parent: backend_bound
  unit: "%"
  range: *share
  warn: value > 20 and backend_bound > 20
  sample: cache-misses
  examples: { memory_slots: 45, backend_slots: 60, pipeline_slots: 100, expect: 45, warns: true }

core_bound:
  about: The back end waited for execution units or for earlier results
  formula: 100 * max(backend_slots - memory_slots, 0) / pipeline_slots
  level: 2
  groups: [PipelineL2]
  parent: backend_bound
  unit: "%"
  range: *share
  warn: value > 10 and backend_bound > 20
  examples: { memory_slots: 45, backend_slots: 60, pipeline_slots: 100, expect: 15, warns: true }

light_operations:
  about: Useful slots of simple instructions
  formula: 100 * max(retiring_slots - heavy_slots, 0) / pipeline_slots
  level: 2
  groups: [PipelineL2]
  parent: retiring
  unit: "%"
  range: *share
  warn: value > 60
  examples: { heavy_slots: 8, retiring_slots: 38, pipeline_slots: 100, expect: 30 }

heavy_operations:
  about: Useful slots of instructions that take several operations or microcode
  formula: 100 * heavy_slots / pipeline_slots
  level: 2
  groups: [PipelineL2]
  parent: retiring
  unit: "%"
  range: *share
  warn: value > 10
  examples: { heavy_slots: 8, pipeline_slots: 100, expect: 8 }

pipeline_slots:
  about: All issue slots. The hardware rounds each share, so their sum is the fair divisor
  formula: front + wasted + back + retired
  events: { front: topdown-fe-bound, wasted: topdown-bad-spec, back: topdown-be-bound, retired: topdown-retiring }
  examples: { front: 1, wasted: 2, back: 3, retired: 4, expect: 10 }

frontend_slots:
  about: Slots that the front end left empty
  formula: front
  events: { front: topdown-fe-bound }
  examples: { front: 7, expect: 7 }

backend_slots:
  about: Slots that the back end left empty
  formula: back
  events: { back: topdown-be-bound }
  examples: { back: 7, expect: 7 }

retiring_slots:
  about: Slots whose operations retired
  formula: retired
  events: { retired: topdown-retiring }
  examples: { retired: 7, expect: 7 }

bad_speculation_slots:
  about: Slots wasted on wrong guesses, taken as all that the other three shares leave
  formula: max(pipeline_slots - frontend_slots - backend_slots - retiring_slots, 0)
  examples: { front: 1, wasted: 2, back: 3, retired: 4, expect: 2 }

fetch_latency_slots:
  about: Slots of cycles in which the front end supplied nothing
  formula: starved
  events: { starved: topdown-fetch-lat }
  examples: { starved: 7, expect: 7 }

mispredict_slots:
  about: Slots wasted on mispredicted branches
  formula: mispredicted
  events: { mispredicted: topdown-br-mispredict }
  examples: { mispredicted: 7, expect: 7 }

memory_slots:
  about: Slots left empty while waiting for memory
  formula: waiting
  events: { waiting: topdown-mem-bound }
  examples: { waiting: 7, expect: 7 }

heavy_slots:
  about: Slots of retired instructions that take several operations
  formula: heavy
  events: { heavy: topdown-heavy-ops }
  examples: { heavy: 7, expect: 7 }
