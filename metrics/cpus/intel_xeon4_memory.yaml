# The memory controllers of Sapphire and Emerald Rapids, by number, so that the kernel need not name their events.
# Source: intel/perfmon, SPR/events/sapphirerapids_uncore.json.
memory_lines_read:
  about: Cache lines read from memory
  formula: reads
  events:
    reads: uncore_imc/event=5,umask=0xcf,name=unc_m_cas_count.rd/
  examples: { reads: 7, expect: 7 }

memory_lines_written:
  about: Cache lines written to memory
  formula: writes
  events:
    writes: uncore_imc/event=5,umask=0xf0,name=unc_m_cas_count.wr/
  examples: { writes: 7, expect: 7 }
