--[[ The rows of the benchmark. `{name}` in a command is a file or folder from inputs.lua, or the `program` itself.

name          for --only and --skip
job           xperf's arguments, which are timed
peer          the rivals' arguments, if they differ
env           variables to set; peer_env, if the rivals' differ
against       "perf" (the default), "samply", "xperf" itself, "scan" for the floor (its target is an aim), or false
sizes         also time xperf on tiny inputs and on a tenth of them, and check the growth
resident      the most that xperf's peak memory may be, in bytes
target        the least ratio of the fastest rival's time to xperf's
memory        the most that xperf's peak memory may be, as a share of the smallest rival's
under         a command that runs the program
times_itself  the job prints the seconds that count
check         tally: from tallies.lua; peer_tally, if the rivals' output differs; job and peer: arguments whose
              output is tallied, if not the timed ones; share: how much must agree, if not all; alone: only xperf's
              output is tallied, and it must give something
]]
local support = require("support")
local system = require("xperf.core.system")
local tallies = require("bench.tallies")

-- Where two names share an address, as aliases do, either is right.
local ALIASES = 0.99

local MANY_EVENTS = ("faults,cs,migrations,minor-faults,task-clock"):rep(40, ",")

local function per_thread(count)
  return ("stat -o - --per-thread -e faults {counted} many %d 1"):format(count)
end

local rows_by = tallies.rows_by

local function symbols(input)
  return rows_by("sample,comm,dso,sym", "--no-children -i " .. input, ALIASES)
end

local function callers(input, share)
  local check = rows_by("overhead_children,sym", "--children --no-inline -s sym -i " .. input, share)
  check.tally = tallies.named_rows
  return check
end

local function hook(name, input)
  return ("script -s {bench}/hooks/%s -i %s"):format(name, input)
end

local RECORD_WORK =
  "record -e cpu-clock -F 25000 -g -o {scratch}/work.data -- python3.11-dbg {bench}/programs/compile.py fixed"

local GRANITE_RAPIDS = "SYSFS_PATH={sysfs} PERF_CPUID=GenuineIntel-6-AD-1 LD_PRELOAD={scripted.so} XPERF_PATH={vendors}"
local COUNTS_CLOCK = { job = "stat -x, -e task-clock true 2>&1", tally = tallies.count("^[%d.]+,msec,task%-clock") }

-- Each tool's level 1 values, to the one decimal that perf prints.
local TOPDOWN = {
  job = "stat -M TopdownL1 true 2>&1",
  tally = tallies.by_line(function(line)
    local value, name = line:lower():gsub("tma_", ""):match("([%d.]+) %% +([%a_]+)")
    return name and name .. " " .. value
  end),
}

local rows = {
  { name = "report-flat", job = "report --stdio -i {flat.data}", target = 8, check = symbols("{flat.data}") },
  { name = "report-jit", job = "report --stdio -i {jit.data}", target = 30, memory = 0.25,
    check = callers("{jit.data}", 0.98) },
  { name = "report-build", job = "report --stdio -i {build.data}", target = 20, memory = 0.25,
    check = callers("{build.data}", 0.98) },
  { name = "report-dwarf", job = "report --stdio --no-inline -i {dwarf.data}", target = 20, memory = 0.25,
    check = callers("{dwarf.data}", 0.98) },
  { name = "report-srcline", job = "report --stdio -s srcline -i {flat.data}", target = 4,
    check = rows_by("sample,srcline", "-s srcline --dsos python3.11d -i {flat.data}", ALIASES) },

  { name = "diff", job = "diff {flat.data} {flat-again.data}", target = 5,
    check = { job = "diff -t '|' {flat.data} {flat-again.data}", tally = tallies.changes, share = ALIASES } },

  { name = "script-jit", job = "script -i {jit.data}", target = 10, check = { tally = tallies.text, share = ALIASES } },
  { name = "script-trace", job = "script -i {trace.data}", target = 5, check = { tally = tallies.text } },
  { name = "script-dwarf", job = "script -i {dwarf.data}", target = 10,
    check = { tally = tallies.text, share = 0.98 } },

  { name = "hook-samples", job = hook("period.lua", "{flat.data}"), peer = hook("period.py", "{flat.data}"),
    target = 30, check = { tally = tallies.weighed, share = ALIASES } },
  { name = "hook-tracepoints", job = hook("latency.lua", "{trace.data}"), peer = hook("latency.py", "{trace.data}"),
    target = 15, check = { tally = tallies.weighed } },

  { name = "folded", job = "report --format folded -i {jit.data}", peer = "script -i {jit.data}", target = 30,
    check = { job = "report --format folded --no-inline -i {jit.data}", peer = "script --no-inline -i {jit.data}",
      tally = tallies.folded, peer_tally = tallies.leaves, share = ALIASES } },

  { name = "stat-true", job = "stat -e task-clock true", target = 2, check = COUNTS_CLOCK },
  -- With vendors' files against without them, within 10% for noise.
  { name = "stat-true-vendor", job = "stat -e task-clock true", against = "xperf", target = 0.9, check = COUNTS_CLOCK,
    env = "PERF_CPUID=GenuineIntel-6-AD-1 XPERF_PATH={vendors}", peer_env = "PERF_CPUID=GenuineIntel-6-AD-1" },
  { name = "stat-vendor-group", job = "stat -M TopdownL1 true", env = GRANITE_RAPIDS, target = 1, check = TOPDOWN },
  -- The command reports the CPU time that its parent has used.
  { name = "stat-intervals", target = 2, times_itself = true,
    job = "stat -I 10 -o /dev/null -e " .. MANY_EVENTS .. " bash {bench}/programs/parent_cpu.sh 5",
    check = { job = "stat -x, -I 10 --interval-count 2 -e " .. MANY_EVENTS .. " sleep 1 2>&1",
      tally = tallies.count("^ *[%d.]+,.*,task%-clock,") } },
  { name = "counters-read", job = "lua {bench}/programs/read_counters.lua method",
    peer = "lua {bench}/programs/read_counters.lua syscall", against = "xperf", target = 0.7, times_itself = true,
    check = { tally = tallies.count("^[%d.]+$") } },
  { name = "growth-stat-threads", job = per_thread(20000), peer = per_thread(2000), against = "xperf", target = 1 / 12,
    check = { tally = tallies.count("^many%-"), peer_tally = tallies.count("^many%-", 10) } },
  { name = "record-true", job = "record -e cpu-clock -o true.data true", target = 10,
    check = { job = "record -e cpu-clock -o true.data true && {program} script --header -i true.data",
      tally = tallies.count("^# event : name = cpu%-clock") } },
  -- The workload's own time under each recorder, within 3% for noise; xperf must lose nothing, though perf may.
  { name = "record-overhead", job = RECORD_WORK,
    target = 0.97, times_itself = true, check = { tally = tallies.text,
      job = RECORD_WORK .. " >/dev/null && {program} report --stats -i {scratch}/work.data"
        .. " | grep -oE 'LOST|SAMPLE events' | sort -u",
      peer = RECORD_WORK .. " >/dev/null && {program} report --stats -i {scratch}/work.data"
        .. " | grep -o 'SAMPLE events' | sort -u" } },

  { name = "growth-samples", job = "report --stdio -i {flat.data}", peer = "report --stdio -i {flat-sparse.data}",
    against = "xperf", target = 0.1, memory = 1.5,
    check = { tally = tallies.count("^[^#].*_PyEval_EvalFrameDefault") } },
  { name = "growth-metrics", job = "stat -o - -M {metrics.yaml} true", peer = "stat -o - -M {metrics-tenth.yaml} true",
    against = "xperf", target = 1 / 12,
    check = { tally = tallies.count("%sm%d+"), peer_tally = tallies.count("%sm%d+", 10) } },
}

for _, input in ipairs({ "jit", "dwarf" }) do
  local import = ("import -s -o {scratch}/profile.json {%s.data}"):format(input)
  rows[#rows + 1] = {
    name = "firefox-" .. input, job = ("report --format firefox -i {%s.data}"):format(input), peer = import,
    against = "samply", target = 3,
    check = { peer = import .. " >/dev/null && cat {scratch}/profile.json", tally = tallies.firefox, share = 0.99 },
  }
end

-- The seconds are CPU time here.
for _, flag in ipairs({ "", " -g" }) do
  local job = "top --stdio -e cpu-clock -d 1 -E 20" .. flag
  rows[#rows + 1] = {
    name = flag == "" and "top-flat" or "top-graphs", under = "bash {bench}/programs/watch.sh", job = job,
    times_itself = true, target = 2,
    check = { job = job .. " >/dev/null && grep -om1 _PyPegen_is_memoized top.txt", tally = tallies.text },
  }
end

local WATCH_BUILD = "top -g -d 0.1 -E 20 --refreshes %d -- bash {bench}/programs/build.sh 600"
rows[#rows + 1] = {
  name = "growth-top", job = WATCH_BUILD:format(200), peer = WATCH_BUILD:format(40), against = "xperf", target = 0.1,
  memory = 1.5, check = { tally = function(path) return { shown = support.read(path):find("cc1plus") and 1 } end },
}

for _, thing in ipairs({ "threads", "mappings", "events" }) do
  local job, row = "report --stdio -t '|' -F sample,comm,dso -i {%s.data}", "^%s*20%s*|"
  rows[#rows + 1] = {
    name = "growth-" .. thing, job = job:format(thing), peer = job:format(thing .. "-tenth"), against = "xperf",
    target = 1 / 12, check = { tally = tallies.count(row), peer_tally = tallies.count(row, 10) },
  }
end

-- perf makes samples of its own from Intel PT, and gives up on the other two. These are only timed.
local INCOMPARABLE = { "intel%-pt", "nonstandard", "unfinished" }

for _, file in ipairs(system.list_folder(support.root .. "/../shared/corpus")) do
  local name = file:match("^(.*)%.data$")
  local input = "-f --symfs {scratch} --kallsyms /dev/null -i {root}/../shared/corpus/" .. file
  local checks = {
    report = rows_by("sample,period,comm,dso", "--no-children --no-branch-stack --no-group " .. input),
    script = { job = "script -F tid,ip -G " .. input, tally = tallies.text },
  }
  for _, command in ipairs(name and { "report", "script" } or {}) do
    for _, pattern in ipairs(INCOMPARABLE) do
      if name:find(pattern) then checks[command] = { alone = true, tally = tallies.holds("") } end
    end
    rows[#rows + 1] = { name = ("corpus-%s-%s"):format(command, name), target = 1, check = checks[command],
      job = (command == "report" and "report --stdio " or "script ") .. input }
  end
end

for _, row in ipairs(require("bench.wide_rows")) do rows[#rows + 1] = row end

return rows
