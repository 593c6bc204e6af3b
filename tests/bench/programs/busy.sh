#!/usr/bin/env bash
# Does what the shipped scripts watch, this many times: switches, futexes, faults, block requests and exits.
for ((i = 0; i < $1; i++)); do
  perf bench sched pipe -T -l 200
  perf bench futex wake -t 8 -s
  dd if=/dev/zero of=blocks bs=4k count=8 oflag=direct
done >/dev/null 2>&1
true
