#!/bin/sh
# Runs a command under libbpf-tools' syscount, which can only attach to a process. The command waits for that.
sh -c 'sleep 1; exec "$@"' - "$@" &
watched=$!
table=$(mktemp)
syscount -L -p "$watched" >"$table" &
tool=$!
wait "$watched"
kill -INT "$tool"
wait "$tool"
cat "$table"
rm "$table"
