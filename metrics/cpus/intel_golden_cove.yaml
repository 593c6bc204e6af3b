# Sapphire, Emerald and Granite Rapids, and the big cores of Alder, Raptor and Meteor Lake. The hardware charges
# the front end for operations that it dropped after a wrong guess; those belong to bad speculation.
# Source: intel/perfmon, SPR/metrics/sapphirerapids_metrics.json and SPR/events/sapphirerapids_core.json.
frontend_slots:
  about: Slots that the front end left empty
  formula: front - dropped * pipeline_slots / slots
  events:
    front: topdown-fe-bound
    dropped: cpu*/event=0xad,umask=0x10,name=int_misc.uop_dropping/
    slots: slots
  examples: { front: 20, dropped: 2, pipeline_slots: 100, slots: 100, expect: 18 }

fetch_latency_slots:
  about: Slots of cycles in which the front end supplied nothing
  formula: starved - dropped * pipeline_slots / slots
  events:
    starved: topdown-fetch-lat
    dropped: cpu*/event=0xad,umask=0x10,name=int_misc.uop_dropping/
    slots: slots
  examples: { starved: 12, dropped: 2, pipeline_slots: 100, slots: 100, expect: 10 }

l2_mpki:
  about: Loads that missed the level 2 cache, per thousand instructions
  formula: 1000 * misses / instructions
  events:
    misses: cpu*/event=0xd1,umask=0x10,name=mem_load_retired.l2_miss/
  unit: MPKI
  groups: [cache]
  examples: { misses: 3, instructions: 2000, expect: 1.5 }
