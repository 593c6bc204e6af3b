#!/bin/sh
# Runs py-spy at 1 kHz, and passes on only what its workload prints. It sometimes fails to find a new process.
for _ in 1 2 3; do
  py-spy record -r 1000 -f raw -o "$@" 2>/dev/null | grep -E '^[0-9.]+$' && exit
done
exit 1
