#!/usr/bin/env bash
# Aims a `top` command at a busy Python for eight seconds. Prints its CPU seconds, then its output.
python3.11-dbg "$(dirname "$0")/compile.py" 30 >/dev/null &
busy=$!
disown
trap 'kill $busy' EXIT
sleep 0.3
TIMEFORMAT='%U %S'
# perf reads keys, and spins if its input has ended.
{ time timeout -s INT 8 "$@" -p "$busy" >top.txt 2>&1 < <(sleep 9); } 2>&1 | awk '{ print $1 + $2 }'
cat top.txt
