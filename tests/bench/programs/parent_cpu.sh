#!/usr/bin/env bash
# Keeps a CPU busy for some seconds, then prints the seconds of CPU time that its parent has used.
set -euo pipefail
while ((SECONDS < $1)); do :; done
read -r nanoseconds _ <"/proc/$PPID/schedstat"
awk -v nanoseconds="$nanoseconds" 'BEGIN { print nanoseconds / 1e9 }'
