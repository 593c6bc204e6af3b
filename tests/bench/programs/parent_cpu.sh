#!/usr/bin/env bash
# Keeps a CPU busy for some seconds, then prints the seconds of CPU time that its parent has used.
set -euo pipefail
while ((SECONDS < $1)); do :; done
read -ra fields <"/proc/$PPID/stat"
awk -v ticks=$((fields[13] + fields[14])) -v hertz="$(getconf CLK_TCK)" 'BEGIN { print ticks / hertz }'
