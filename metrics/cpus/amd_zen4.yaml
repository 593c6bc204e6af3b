# Zen 4 is the first Zen that counts its dispatch slots. A fifth share goes to the core's other thread.
# Sources: intel/PerfSpect, the Genoa events and metrics; 'perf list --details' of perf 7.3 for AuthenticAMD-25-11.
pipeline_width:
  about: Slots in a cycle
  formula: 6
  examples: { expect: 6 }

pipeline_slots:
  about: All dispatch slots
  formula: pipeline_width * clock
  events:
    clock: cpu/event=0x76,name=ls_not_halted_cyc/
  examples: { clock: 10, expect: 60 }

frontend_slots:
  about: Slots that the front end left empty
  formula: front
  events:
    front: cpu/event=0x1a0,umask=1,name=de_no_dispatch_per_slot.no_ops_from_frontend/
  examples: { front: 7, expect: 7 }

backend_slots:
  about: Slots that the back end left empty
  formula: back
  events:
    back: cpu/event=0x1a0,umask=0x1e,name=de_no_dispatch_per_slot.backend_stalls/
  examples: { back: 7, expect: 7 }

retiring_slots:
  about: Slots whose operations retired
  formula: retired
  events:
    retired: cpu/event=0xc1,name=ex_ret_ops/
  examples: { retired: 7, expect: 7 }

bad_speculation_slots:
  about: Operations that were dispatched and did not retire
  formula: dispatched - retiring_slots
  events:
    dispatched: cpu/event=0xaa,umask=7,name=de_src_op_disp.all/
  examples: { dispatched: 10, retired: 7, expect: 3 }

smt_contention:
  about: Slots that went to the core's other thread
  formula: 100 * taken / pipeline_slots
  events:
    taken: cpu/event=0x1a0,umask=0x60,name=de_no_dispatch_per_slot.smt_contention/
  level: 1
  groups: [PipelineL1]
  unit: "%"
  warn: value > 30
  examples: { taken: 15, clock: 10, expect: 25 }

fetch_latency_slots:
  about: Slots of cycles in which the front end supplied nothing
  formula: pipeline_width * starved
  events:
    starved: cpu/event=0x1a0,umask=1,cmask=6,name=de_no_dispatch_per_cycle.no_ops_from_frontend/
  examples: { starved: 2, expect: 12 }

mispredict_slots:
  about: Slots wasted on mispredicted branches, by their share of all flushes
  formula: bad_speculation_slots * d_ratio(misses, misses + pipeline_restarts)
  events:
    misses: cpu/event=0xc3,name=ex_ret_brn_misp/
  examples: { bad_speculation_slots: 20, misses: 3, restarts: 1, expect: 15 }

pipeline_restarts:
  about: Restarts of the pipeline that no branch caused
  formula: restarts
  events:
    restarts: cpu/event=0x96,name=resyncs_or_nc_redirects/
  examples: { restarts: 7, expect: 7 }

memory_slots:
  about: Slots left empty while the oldest operation was an unfinished load
  formula: backend_slots * d_ratio(on_load, on_any)
  events:
    on_load: cpu/event=0xd6,umask=0xa2,name=ex_no_retire.load_not_complete/
    on_any: cpu/event=0xd6,umask=2,name=ex_no_retire.not_complete/
  examples: { back: 40, on_load: 3, on_any: 4, expect: 30 }

heavy_slots:
  about: Slots of retired operations that came from microcode
  formula: heavy
  events:
    heavy: cpu/event=0x1c2,name=ex_ret_ucode_ops/
  examples: { heavy: 7, expect: 7 }

memory_lines_read:
  about: Cache lines read from memory
  formula: reads
  events:
    reads: amd_umc/event=0xa,rdwrmask=1,name=umc_cas_cmd.rd/
  examples: { reads: 7, expect: 7 }

memory_lines_written:
  about: Cache lines written to memory
  formula: writes
  events:
    writes: amd_umc/event=0xa,rdwrmask=2,name=umc_cas_cmd.wr/
  examples: { writes: 7, expect: 7 }
