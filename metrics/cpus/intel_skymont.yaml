# The small cores of Lunar and Arrow Lake, where they differ from Crestmont.
# Source: 'perf list --details' of perf 7.3 for GenuineIntel-6-BD and GenuineIntel-6-C5.
pipeline_width:
  about: Slots in a cycle
  formula: 8
  examples: { expect: 8 }

frontend_slots:
  about: Slots that the front end left empty
  formula: front
  events:
    front: cpu*/event=0x9c,umask=1,name=topdown_fe_bound.all_p/
  examples: { front: 7, expect: 7 }

backend_slots:
  about: Slots that the back end left empty
  formula: back
  events:
    back: cpu*/event=0xa4,umask=2,name=topdown_be_bound.all_p/
  examples: { back: 7, expect: 7 }

retiring_slots:
  about: Slots whose operations retired
  formula: retired
  events:
    retired: cpu*/event=0xc2,umask=2,name=topdown_retiring.all_p/
  examples: { retired: 7, expect: 7 }
