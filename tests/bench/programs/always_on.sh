#!/usr/bin/env bash
# Records a busy cgroup of its own into a series, and prints the recorder's CPU seconds for each second of one CPU.
# Usage: always_on.sh XPERF record FLAG...
set -euo pipefail
seconds=25
here=$(realpath "$(dirname "$0")")
name=xperf-bench-$$
group=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)/$name
work=$(mktemp -d)
mkdir "$group"
trap 'echo 1 >"$group/cgroup.kill"; wait; until rmdir "$group" 2>/dev/null; do sleep 0.1; done; rm -rf "$work"' EXIT

in_group() { echo "$BASHPID" >"$group/cgroup.procs" && exec "$@"; }
in_group /usr/bin/python3 "$here/watched.py" own 15 1000000000 >/dev/null &
in_group bash -c 'while :; do gzip -9 </usr/bin/perl | sort | wc; done' >/dev/null &
disown -a
TIMEFORMAT='%U %S'
{ time "$@" -q -a -G "$name" -o "$work/series" -- sleep "$seconds"; } 2>&1 |
  awk -v seconds="$seconds" '{ print ($1 + $2) / seconds }'
"$1" report --stdio --no-children -g none -s comm -i "$(find "$work" -name 'series.*' | sort | head -1)"
