# The memory controllers of Alder, Raptor and Meteor Lake have counters that always run.
# Sources: intel/perfmon, ADL/events/alderlake_uncore.json and scripts/create_perf_json.py.
memory_lines_read:
  about: Cache lines read from memory
  formula: reads
  events:
    reads: uncore_imc_free_running/event=0xff,umask=0x20,name=rdcas_count/
  examples: { reads: 7, expect: 7 }

memory_lines_written:
  about: Cache lines written to memory
  formula: writes
  events:
    writes: uncore_imc_free_running/event=0xff,umask=0x30,name=wrcas_count/
  examples: { writes: 7, expect: 7 }
