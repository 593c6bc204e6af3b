# The default ratios of the CPU's own events. A plain `stat` reads this file only if it counts one of those.
cycles_frequency:
  about: Clock speed while running
  formula: cycles / cpu_ns
  events: { cpu_ns: task-clock }
  unit: GHz
  groups: [default, pipeline]
  examples: { cycles: 6e9, cpu_ns: 2e9, expect: 3 }

insn_per_cycle:
  about: Instructions retired per cycle
  formula: instructions / cycles
  title: insn per cycle
  groups: [default, pipeline]
  examples: { instructions: 300, cycles: 200, expect: 1.5 }

frontend_cycles_idle:
  about: Share of cycles in which the front end supplied nothing
  formula: 100 * stalls / cycles
  events: { stalls: stalled-cycles-frontend }
  unit: "%"
  title: frontend cycles idle
  groups: [default, pipeline]
  examples: { stalls: 30, cycles: 200, expect: 15 }

backend_cycles_idle:
  about: Share of cycles in which the back end accepted nothing
  formula: 100 * stalls / cycles
  events: { stalls: stalled-cycles-backend }
  unit: "%"
  title: backend cycles idle
  groups: [default, pipeline]
  examples: { stalls: 50, cycles: 200, expect: 25 }

stalled_cycles_per_instruction:
  about: Stalled cycles per instruction, at whichever end stalls more
  formula: 1 / instructions * max(front, back)
  events: { front: stalled-cycles-frontend, back: stalled-cycles-backend }
  title: stalled cycles per insn
  groups: [default, pipeline]
  examples: { front: 30, back: 50, instructions: 100, expect: 0.5 }

branch_frequency:
  about: Branches per CPU second
  formula: branches / (cpu_ns / 1e3)
  events: { cpu_ns: task-clock }
  unit: M/sec
  groups: [default, branch]
  examples: { branches: 4e8, cpu_ns: 2e9, expect: 200 }

branch_miss_rate:
  about: Share of branches that were mispredicted
  formula: 100 * misses / branches
  events: { misses: branch-misses }
  unit: "%"
  title: of all branches
  warn: value > 5
  groups: [default, branch]
  examples: { misses: 3, branches: 200, expect: 1.5 }

cache_miss_rate:
  about: Share of cache references that missed
  formula: 100 * misses / accesses
  events: { misses: cache-misses, accesses: cache-references }
  unit: "%"
  title: of all cache refs
  groups: [default, cache]
  examples: { misses: 5, accesses: 200, expect: 2.5 }

l1d_miss_rate:
  about: Share of level 1 data cache loads that missed
  formula: 100 * misses / accesses
  events: { misses: L1-dcache-load-misses, accesses: L1-dcache-loads }
  unit: "%"
  title: of all L1-dcache accesses
  groups: [default, cache]
  examples: { misses: 5, accesses: 200, expect: 2.5 }

l1i_miss_rate:
  about: Share of level 1 instruction cache loads that missed
  formula: 100 * misses / accesses
  events: { misses: L1-icache-load-misses, accesses: L1-icache-loads }
  unit: "%"
  title: of all L1-icache accesses
  groups: [default, cache]
  examples: { misses: 5, accesses: 200, expect: 2.5 }

llc_miss_rate:
  about: Share of last-level cache loads that missed
  formula: 100 * misses / accesses
  events: { misses: LLC-load-misses, accesses: LLC-loads }
  unit: "%"
  title: of all LL-cache accesses
  groups: [default, cache]
  examples: { misses: 5, accesses: 200, expect: 2.5 }

l1_prefetch_miss_rate:
  about: Share of level 1 data prefetches that missed
  formula: 100 * misses / accesses
  events: { misses: L1-dcache-prefetch-misses, accesses: L1-dcache-prefetches }
  unit: "%"
  title: of all L1-dcache prefetches
  groups: [default, cache]
  examples: { misses: 5, accesses: 200, expect: 2.5 }

dtlb_miss_rate:
  about: Share of data TLB lookups that missed
  formula: 100 * misses / accesses
  events: { misses: dTLB-load-misses, accesses: dTLB-loads }
  unit: "%"
  title: of all dTLB cache accesses
  groups: [default, tlb]
  examples: { misses: 5, accesses: 200, expect: 2.5 }

itlb_miss_rate:
  about: Share of instruction TLB lookups that missed
  formula: 100 * misses / accesses
  events: { misses: iTLB-load-misses, accesses: iTLB-loads }
  unit: "%"
  title: of all iTLB cache accesses
  groups: [default, tlb]
  examples: { misses: 5, accesses: 200, expect: 2.5 }
