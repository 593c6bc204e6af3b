about: Cost by command, object and function, with call graphs where there are stacks
group_by: [comm, dso, sym]
columns:
  - overhead
  - { name: samples, hidden: true }
  - { name: period, hidden: true }
graph: true
children: true
