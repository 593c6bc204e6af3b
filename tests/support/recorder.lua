-- For tests of `xperf record`: the workload, shell scenes around the recorder, and perf as the reader.
local support = require("support")

local recorder = {}

-- tests/workloads/recorded.c, at a fixed address so that breakpoints can name its variable.
function recorder.workload()
  return support.workload("recorded.c", "-O1 -g -fno-omit-frame-pointer -no-pie -pthread")
end

local PRELUDE = [[
soon() { for _ in $(seq 3000); do eval "$1" && return; sleep 0.01; done; echo "never: $1" >&2; exit 99; }
started() { "$W" "$@" >ready & target=$!; trap 'kill $target 2>/dev/null' EXIT; soon '[ -s ready ]'; }
mkfifo control ack; exec 8<>control 9<>ack
tell() { echo "$1" >&8; read -r -t 30 -u 9 || exit 98; }
]]

-- Runs bash in a new folder, with $X for xperf and $W for the workload. `soon CONDITION` waits, `started WORDS`
-- runs the workload as $target until it is ready, and `tell COMMAND` talks to `--control fd:8,9`.
-- The result also has `folder` and `data`, the path of perf.data there.
function recorder.scene(script, options)
  support.need_events()
  options = options or {}
  options.cwd, options.env = support.folder(), { X = support.program, W = recorder.workload() }
  if options.unprivileged then support.must({ "chmod", "777", options.cwd }) end
  local result = support.run(PRELUDE .. script, options)
  result.folder, result.data = options.cwd, options.cwd .. "/perf.data"
  return result
end

-- Like `scene`, for one that has to succeed.
function recorder.must(script, options)
  return support.succeeded(recorder.scene(script, options))
end

-- The lines of `perf script`, with single spaces.
function recorder.lines(data, fields, perf, flags)
  return support.lines(support.must(("%s script -f -i %s -F %s %s")
    :format(perf or "perf", support.quote(data), fields, flags or "")).stdout)
end

-- How many of the lines match.
function recorder.count(lines, pattern)
  local count = 0
  for _, line in ipairs(lines) do count = count + (line:find(pattern) and 1 or 0) end
  return count
end

-- The number in "wrote N samples".
function recorder.samples(result)
  return tonumber((assert(result.stderr:match("wrote ([%d,]+) sample"), result.stderr):gsub(",", "")))
end

return recorder
