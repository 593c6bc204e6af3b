about: Each value of weight2
title: Local INSTR Latency
from: weight2
format: id
optional: true
