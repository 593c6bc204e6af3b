#!/bin/sh
# Runs py-spy at 1 kHz, and passes on only what its workload prints. Its own status says whether it saw the exit.
py-spy record -r 1000 -f raw -o "$@" 2>/dev/null | grep -E '^[0-9.]+$'
