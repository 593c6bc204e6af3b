about: Each value of weight3, shown times its samples
title: Retire Latency
from: weight3
format: id
optional: true
times_samples: true
