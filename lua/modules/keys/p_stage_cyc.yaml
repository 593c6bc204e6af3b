about: Each value of weight3, shown times its samples
title: Pipeline Stage Cycle
from: weight3
format: id
optional: true
times_samples: true
