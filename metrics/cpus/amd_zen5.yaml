# Zen 5 and 6, where they differ from Zen 4.
# Sources: Linux, tools/perf/pmu-events/arch/x86/amdzen5/pipeline.json; 'perf list --details' of perf 7.3.
pipeline_width:
  about: Slots in a cycle
  formula: 8
  examples: { expect: 8 }

fetch_latency_slots:
  about: Slots of cycles in which the front end supplied nothing
  formula: pipeline_width * starved
  events:
    starved: cpu/event=0x1a0,umask=1,cmask=8,name=de_no_dispatch_per_cycle.no_ops_from_frontend/
  examples: { starved: 2, expect: 16 }

pipeline_restarts:
  about: Restarts of the pipeline that no branch caused
  formula: restarts
  events:
    restarts: cpu/event=0x9f,umask=1,name=bp_redirects.resync/
  examples: { restarts: 7, expect: 7 }
