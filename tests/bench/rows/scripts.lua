-- The shipped scripts are checked against counts of the events in perf's text, or against what the workload did.
local common = require("bench.common")
local tallies = require("bench.tallies")

local rows = { title = "Scripts and Lua objects" }

local function counted(input, pattern)
  return ("perf script -G -F trace:event,trace -F sw:event -i {%s.data} | grep -cE '%s'"):format(input, pattern)
end

-- Spans that were open when the recording began or ended are not whole.
local EDGES = 0.95

local BYTES_WRITTEN = ("perf script -F trace:trace -i {trace.data} | awk '$2 == %d && $3 == \"=\" && $4 > 0"
  .. " { bytes += $4 } END { print bytes }'"):format(jit.arch == "arm64" and 64 or 1)

local SCRIPTS = {
  syscalls = { input = "trace", oracle = counted("trace", "sys_enter:") },
  fileio = { input = "trace", oracle = BYTES_WRITTEN,
    weigh = function(row) return row.operation == "write" and row.bytes end },
  futex = { input = "busy", oracle = counted("busy", "sys_enter_futex:.* op: 0x0*[01]?[08][069bd],") },
  offcpu = { input = "busy", oracle = counted("busy", "prev_state=[RSDI]") },
  faults = { input = "busy", oracle = counted("busy", "page-faults"), table = "mappings",
    weigh = function(row) return row.faults end },
  runqueue = { input = "system", oracle = counted("system", "next_pid=[1-9]"), share = EDGES },
  wakeups = { input = "system", oracle = counted("system", "sched_waking:") },
  blockio = { input = "system", oracle = counted("system", "block_rq_complete:"), share = EDGES },
  shortlived = { input = "processes", oracle = "echo {10000}",
    weigh = function(row) return row.comm == "true" and row.count end },
}

for _, name in ipairs(common.shipped("scripts")) do
  local script = SCRIPTS[name]
  if script then
    local weigh = script.weigh or function(row) return row.count end
    local tally = tallies.json(script.table or name, function(row) return weigh(row) and name, weigh(row) end)
    local row = common.floored("run-" .. name, "script -s " .. name, script.input,
      common.sums_to(script.oracle, tally, { share = script.share or 0.99 }))
    row.check.job = row.job .. " --top 1000000 --format json"
    rows[#rows + 1] = row
  end
end

rows[#rows + 1] = {
  name = "run-funclatency", title = "`script -s funclatency`, live, 100,000 calls", against = false, sizes = true,
  job = "script -s funclatency --function {libc}:getppid -- perf bench syscall basic -l {100000}",
  check = common.sums_to("echo {100000}", tallies.by_line(function(line)
    return line:match("^(syscall%-basic) +([%d,]+)")
  end), { share = 0.99 }),
}

local function live(name, title, flags, command, count, weigh)
  local tally = tallies.json(name, function(row) return name, weigh(row) end)
  rows[#rows + 1] = {
    name = "run-" .. name, title = ("`script -s %s`, live, %s"):format(name, title), against = false, sizes = true,
    job = ("script -s %s --format json %s -- %s"):format(name, flags, command),
    check = common.sums_to("echo " .. count, tally, { share = 0.95 }),
  }
end

live("opens", "100,000 opens", "", "perl -e 'open F, q(</etc/passwd) for 1..shift' {100000}", "{100000}",
  function(row) return row.path == "/etc/passwd" and row.count or 0 end)
live("execs", "2,000 programs", "", "perl -e 'system q(/bin/true), $_ for 1..shift' {2000}", "{2000}",
  function(row) return row.argv:find("^/bin/true %d+$") and 1 or 0 end)
live("allocs", "a million strings", "", "perl -e '$x[$_] = q(a) x 200 for 1..shift' {1000000}", "{1000000}",
  function(row) return row.stack:find("Perl_sv_grow") and row.bytes / 202 or 0 end)
live("requests", "100,000 requests", "--start uprobe:libc:getppid --end uretprobe:libc:getppid",
  "perl -e 'getppid for 1..shift' {100000}", "{100000}", function(row) return row.count end)

local function object(name, title, argument, row)
  row.name, row.title, row.sizes = "object-" .. name, title, true
  row.job = ("lua {bench}/programs/objects.lua %s %s"):format(name, argument)
  rows[#rows + 1] = row
end

object("samples", "`xperf.samples`, flat", "{flat.data}",
  { against = "scan", peer = "{flat.data}", check = { tally = tallies.total } })
for _, use in ipairs({ { "stats", 1e7 }, { "hist", 1e7 }, { "spans", 1e7 }, { "counters", 1e6 } }) do
  local name, count = use[1], ("{%d}"):format(use[2])
  object(name, ("`xperf.%s`, %d million calls"):format(name, use[2] / 1e6), count,
    { against = false, check = common.sums_to("echo " .. count, tallies.total) })
end

rows[#rows + 1] = {
  name = "counters-read", title = "`counters:read()`, against its system call", against = "xperf", target = 0.7,
  job = "lua {bench}/programs/read_counters.lua method", peer = "lua {bench}/programs/read_counters.lua syscall",
  times_itself = true, check = { tally = tallies.count("^[%d.]+$") },
}

return rows
