# Each memory channel of a Xeon 6 has two halves, which count apart.
# Source: intel/perfmon, GNR/events/graniterapids_uncore.json.
memory_lines_read:
  about: Cache lines read from memory
  formula: first + second
  events:
    first: uncore_imc/event=5,umask=0xcf,name=unc_m_cas_count_sch0.rd/
    second: uncore_imc/event=6,umask=0xcf,name=unc_m_cas_count_sch1.rd/
  examples: { first: 3, second: 4, expect: 7 }

memory_lines_written:
  about: Cache lines written to memory
  formula: first + second
  events:
    first: uncore_imc/event=5,umask=0xf0,name=unc_m_cas_count_sch0.wr/
    second: uncore_imc/event=6,umask=0xf0,name=unc_m_cas_count_sch1.wr/
  examples: { first: 3, second: 4, expect: 7 }
