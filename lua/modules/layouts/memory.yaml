about: Memory accesses by their latency, with where the data was found (record with -d -W)
weigh_by: weight1
group_by: [mem, sym, dso, symbol_daddr, dso_daddr, snoop, tlb, locked]
columns:
  - overhead
  - samples
  - { name: weight1, title: Latency }
  - { name: weight1.max, title: Worst }
