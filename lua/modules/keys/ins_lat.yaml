about: Each value of weight2, shown times its samples
title: INSTR Latency
from: weight2
format: id
optional: true
times_samples: true
