about: Each value of weight3
title: Local Retire Latency
from: weight3
format: id
optional: true
