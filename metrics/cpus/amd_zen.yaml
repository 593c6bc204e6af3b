# Every Zen. The kernel has no generic event for their last-level cache.
# Source: intel/PerfSpect, the Genoa events and metrics.
l2_mpki:
  about: Loads and fetches that missed the level 2 cache, per thousand instructions
  formula: 1000 * misses / instructions
  events:
    misses: cpu/event=0x64,umask=9,name=l2_cache_req_stat.ic_dc_miss_in_l2/
  unit: MPKI
  groups: [cache]
  examples: { misses: 3, instructions: 2000, expect: 1.5 }

llc_mpki:
  about: Loads that were served from memory or a device, per thousand instructions
  formula: 1000 * misses / instructions
  events:
    misses: cpu/event=0x43,umask=0x48,name=ls_dmnd_fills_from_sys.dram_io/
  unit: MPKI
  groups: [cache]
  examples: { misses: 3, instructions: 2000, expect: 1.5 }
