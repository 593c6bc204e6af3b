# Ice Lake, Tiger Lake and Rocket Lake, whose hardware counts only level 1.
# Source: 'perf list --details' of perf 7.3 for GenuineIntel-6-6A.
frontend_slots:
  about: Slots that the front end left empty, less those of operations dropped after a wrong guess
  formula: front - dropped * pipeline_slots / slots
  events:
    front: topdown-fe-bound
    dropped: cpu*/event=0x0d,umask=0x10,name=int_misc.uop_dropping/
    slots: slots
  examples: { front: 20, dropped: 2, pipeline_slots: 100, slots: 100, expect: 18 }

backend_slots:
  about: Slots that the back end left empty, with one cycle for each restart of the pipeline
  formula: back + 5 * clears * pipeline_slots / slots
  events:
    back: topdown-be-bound
    clears: cpu*/event=0x0d,umask=1,cmask=1,edge=1,name=int_misc.clears_count/
    slots: slots
  examples: { back: 20, clears: 2, pipeline_slots: 100, slots: 100, expect: 30 }

l2_mpki:
  about: Loads that missed the level 2 cache, per thousand instructions
  formula: 1000 * misses / instructions
  events:
    misses: cpu*/event=0xd1,umask=0x10,name=mem_load_retired.l2_miss/
  unit: MPKI
  groups: [cache]
  examples: { misses: 3, instructions: 2000, expect: 1.5 }
