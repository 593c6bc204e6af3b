about: Each value of weight3
title: Local Pipeline Stage Cycle
from: weight3
format: id
optional: true
