# Sierra Forest, Grand Ridge and Meteor Lake's small cores, where they differ from Gracemont.
# Source: 'perf list --details' of perf 7.3 for GenuineIntel-6-AF.
pipeline_width:
  about: Slots in a cycle
  formula: 6
  examples: { expect: 6 }

retiring_slots:
  about: Slots whose operations retired
  formula: retired
  events:
    retired: cpu*/event=0x72,name=topdown_retiring.all_p/
  examples: { retired: 7, expect: 7 }

bad_speculation_slots:
  about: Slots wasted on wrong guesses
  formula: wasted
  events:
    wasted: cpu*/event=0x73,name=topdown_bad_speculation.all_p/
  examples: { wasted: 7, expect: 7 }
