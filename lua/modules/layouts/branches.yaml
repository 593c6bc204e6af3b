about: Taken branches by where they left and where they went (record with -b)
group_by: [comm, dso_from, sym_from, sym_to, cycles]
columns:
  - overhead
  - { name: samples, hidden: true }
  - { name: period, hidden: true }
