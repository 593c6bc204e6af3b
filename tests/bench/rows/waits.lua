-- What it costs to record waits, and to read them. perf's sum of the periods checks what is read.
local common = require("bench.common")
local tallies = require("bench.tallies")

local rows = { title = "Waits" }

local TRIPS = "./ping-pong {100000}"
local PERIODS = common.perf_by_command("period", "wall")

rows[#rows + 1] = {
  name = "added-offcpu", title = "Time that `script -s offcpu` adds to round trips through pipes on one CPU",
  job = "script -s offcpu -- " .. TRIPS, alone = TRIPS, beside = "{ping-pong}", against = "tools", target = 2,
  tools = { bpftrace = "bpftrace -q {bench}/programs/offcpu.bt -c './ping-pong '{100000}" },
  -- On one CPU, one of the two processes is always waiting.
  check = {
    job = "script -s offcpu --format json -- " .. TRIPS .. " 2>&1 >waits.json | "
      .. "(read seconds; python3 -c \"import json; rows = json.load(open('waits.json'))['tables'][0]['rows']; "
      .. "print(round(100 * sum(row['time'] for row in rows) / 1e9 / $seconds))\")",
    oracle = "echo 100", tally = tallies.total, peer_tally = tallies.total, share = 0.9,
  },
}

for _, key in ipairs({ "state", "wait" }) do
  local row = common.floored("key-" .. key, "report --stdio --no-children -g none -s " .. key, "wall",
    common.sums_to(PERIODS, tallies.total))
  row.check.job = row.job .. " -t '|' -F period"
  rows[#rows + 1] = row
end

local function add_json(name, job, tally, oracle, share)
  local row = common.floored(name, job, "wall", common.sums_to(oracle, tally, { share = share }))
  row.check.job = row.job .. " --format json"
  rows[#rows + 1] = row
end

local function periods_where(pattern)
  return ("perf script -G -F trace:period,trace -i {wall.data} | "
    .. "awk '/%s/ { sum += $1 } END { printf \"%%.0f\", sum }'"):format(pattern)
end

add_json("layout-waits", "report --stdio --layout waits", tallies.json("busy", function(row) return "", row.period end),
  periods_where("wait=( |cpu|lock|sleep|socket_|kernel|page_fault|file_|pipe_|unsampled)"), 0.99)
add_json("layout-waits-diff", "report --stdio --layout waits-diff --show-total-period",
  tallies.json("wall", function(row) return "", row.period end), PERIODS, 0.99)
add_json("run-locks", "script -s locks --top 1000000", tallies.json("locks", function(row) return "", row.wait end),
  periods_where("wait=lock"), 0.99)
add_json("run-critical-path", "script -s critical-path", tallies.json("path", function(row) return "", row.time end),
  "perf script -G -F trace:time --ns -i {wall.data} | "
    .. "awk 'NR == 1 { first = $1 } END { printf \"%.0f\", ($1 - first) * 1e9 }'",
  0.9)

rows[#rows + 1] = common.floored("format-trace", "report --format trace", "wall", {
  oracle = "perf script -G -F trace:tid -i {wall.data} | sort -u | wc -l", peer_tally = tallies.total,
  tally = tallies.summed(tallies.count('"thread_name"')),
})

rows[#rows + 1] = {
  name = "threads", title = "`threads` on the shell that runs it", against = false,
  job = "threads --format json -p $PPID",
  check = common.sums_to("echo 1", tallies.json("threads", function(row) return "", row.threads end)),
}

return rows
