# xperf compare --budget examples/budgets/service.yaml './old --once' './new --once'
cpu_time: 10%
page-faults:
  about: Nearly the same on every run, so a small rise shows even on a noisy machine
  rise: 2%
  slack: 20
peak_memory: { rise: 10%, max: 512MiB }
