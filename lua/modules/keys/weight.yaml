about: Each value of weight1, shown times its samples
title: Weight
from: weight1
format: id
optional: true
times_samples: true
