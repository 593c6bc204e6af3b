# What `xperf compare` judges when it is given no budget.
cpu_time: 5%
