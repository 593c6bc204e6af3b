# The ratios that `stat` shows beside a plain list of events, wherever their operands were counted.
# Each stands beside the first event of its formula. The names are perf's.
CPUs_utilized:
  about: CPUs kept busy, on average
  formula: cpu_ns / 1e9 / duration_time
  events: { cpu_ns: task-clock }
  unit: CPUs
  title: CPUs utilized
  groups: [default, cpu]
  examples: { cpu_ns: 3e9, duration_time: 2, expect: 1.5 }

cs_per_second:
  about: Context switches per CPU second
  formula: switches / (cpu_ns / 1e9)
  events: { switches: context-switches, cpu_ns: task-clock }
  unit: /sec
  groups: [default, sched]
  examples: { switches: 50, cpu_ns: 5e8, expect: 100 }

migrations_per_second:
  about: Moves to another CPU per CPU second
  formula: moves / (cpu_ns / 1e9)
  events: { moves: cpu-migrations, cpu_ns: task-clock }
  unit: /sec
  groups: [default, sched]
  examples: { moves: 4, cpu_ns: 2e9, expect: 2 }

page_faults_per_second:
  about: Page faults per CPU second
  formula: faults / (cpu_ns / 1e9)
  events: { faults: page-faults, cpu_ns: task-clock }
  unit: /sec
  groups: [default, faults]
  examples: { faults: 50, cpu_ns: 2e6, expect: 25000 }

events_per_second:
  about: Any other event, per CPU second
  formula: count / (cpu_ns / 1e9)
  events: { count: "*", cpu_ns: task-clock }
  unit: /sec
  groups: [default]
  examples: { count: 10, cpu_ns: 5e8, expect: 20 }
