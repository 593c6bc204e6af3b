# Misses per thousand instructions (MPKI), and the traffic to memory. Unlike a miss rate, MPKI falls only when the
# program misses less for the same work. These use the kernel's generic events; cpus/ overrides them where those are
# absent or count something else.
# Sources: xinydev/telemetry-solution, neoverse-v2.json (the MPKI ratios), and intel/perfmon,
# SPR/metrics/sapphirerapids_metrics.json (64 bytes for each CAS command).
l1d_mpki:
  about: Loads that missed the level 1 data cache, per thousand instructions
  formula: 1000 * misses / instructions
  events: { misses: L1-dcache-load-misses }
  unit: MPKI
  groups: [cache]
  examples: { misses: 30, instructions: 2000, expect: 15 }

l1i_mpki:
  about: Fetches that missed the level 1 instruction cache, per thousand instructions
  formula: 1000 * misses / instructions
  events: { misses: L1-icache-load-misses }
  unit: MPKI
  groups: [cache]
  examples: { misses: 30, instructions: 2000, expect: 15 }

llc_mpki:
  about: Loads that missed every cache, per thousand instructions; each costs hundreds of cycles
  formula: 1000 * misses / instructions
  events: { misses: LLC-load-misses }
  unit: MPKI
  groups: [cache]
  examples: { misses: 3, instructions: 2000, expect: 1.5 }

branch_mpki:
  about: Mispredicted branches per thousand instructions; each empties the pipeline
  formula: 1000 * misses / instructions
  events: { misses: branch-misses }
  unit: MPKI
  groups: [branch]
  examples: { misses: 8, instructions: 2000, expect: 4 }

instructions_per_branch:
  about: The length of a straight run of code; short runs limit the front end
  formula: instructions / branches
  groups: [branch]
  examples: { instructions: 2000, branches: 400, expect: 5 }

dtlb_mpki:
  about: Walks of the page tables for data, per thousand instructions; huge pages reduce them
  formula: 1000 * walks / instructions
  events: { walks: dTLB-load-misses }
  unit: MPKI
  groups: [tlb]
  examples: { walks: 1, instructions: 2000, expect: 0.5 }

itlb_mpki:
  about: Walks of the page tables for code, per thousand instructions
  formula: 1000 * walks / instructions
  events: { walks: iTLB-load-misses }
  unit: MPKI
  groups: [tlb]
  examples: { walks: 1, instructions: 2000, expect: 0.5 }

memory_bandwidth_read:
  about: Data read from memory. Memory controllers count for the whole machine, not for one program
  formula: 64 * memory_lines_read / 1e6 / duration_time
  unit: MB/sec
  groups: [memory_bandwidth]
  examples: { memory_lines_read: 1e6, duration_time: 2, expect: 32 }

memory_bandwidth_write:
  about: Data written to memory
  formula: 64 * memory_lines_written / 1e6 / duration_time
  unit: MB/sec
  groups: [memory_bandwidth]
  examples: { memory_lines_written: 1e6, duration_time: 2, expect: 32 }

memory_bandwidth_total:
  about: Data read from and written to memory
  formula: 64 * (memory_lines_read + memory_lines_written) / 1e6 / duration_time
  unit: MB/sec
  groups: [memory_bandwidth]
  examples: { memory_lines_read: 3e6, memory_lines_written: 1e6, duration_time: 2, expect: 128 }

memory_lines_read:
  about: Cache lines read from memory
  formula: reads
  events: { reads: uncore_imc/cas_count_read/ }
  examples: { reads: 7, expect: 7 }

memory_lines_written:
  about: Cache lines written to memory
  formula: writes
  events: { writes: uncore_imc/cas_count_write/ }
  examples: { writes: 7, expect: 7 }
