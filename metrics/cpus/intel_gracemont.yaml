# Intel's small cores count slots on ordinary counters. These are Alder and Raptor Lake's.
# Sources: intel/perfmon, ADL/events/alderlake_gracemont_core.json; 'perf list --details' of perf 7.3 for
# GenuineIntel-6-BE.
pipeline_width:
  about: Slots in a cycle
  formula: 5
  examples: { expect: 5 }

pipeline_slots:
  about: All issue slots
  formula: pipeline_width * clock
  events:
    clock: cpu*/event=0x3c,name=cpu_clk_unhalted.core/
  examples: { clock: 10, expect: 50 }

frontend_slots:
  about: Slots that the front end left empty
  formula: front
  events:
    front: cpu*/event=0x71,name=topdown_fe_bound.all/
  examples: { front: 7, expect: 7 }

backend_slots:
  about: Slots that the back end left empty
  formula: back
  events:
    back: cpu*/event=0x74,name=topdown_be_bound.all/
  examples: { back: 7, expect: 7 }

retiring_slots:
  about: Slots whose operations retired
  formula: retired
  events:
    retired: cpu*/event=0xc2,name=topdown_retiring.all/
  examples: { retired: 7, expect: 7 }

fetch_latency_slots:
  about: Slots of cycles in which the front end supplied nothing
  formula: starved
  events:
    starved: cpu*/event=0x71,umask=0x72,name=topdown_fe_bound.frontend_latency/
  examples: { starved: 7, expect: 7 }

mispredict_slots:
  about: Slots wasted on mispredicted branches
  formula: mispredicted
  events:
    mispredicted: cpu*/event=0x73,umask=4,name=topdown_bad_speculation.mispredict/
  examples: { mispredicted: 7, expect: 7 }
