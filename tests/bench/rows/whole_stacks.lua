-- What whole stacks and a runtime's frames cost while recording. The rivals are taken from the search path.
local common = require("bench.common")
local tallies = require("bench.tallies")

local rows = { title = "The cost of whole stacks" }

local RECORD = "record -q -g -e cpu-clock -F 1000 -o {scratch}/whole.data -- "
local SHARE = " >/dev/null && {program} script -s {root}/tests/stacks/whole.lua -i {scratch}/whole.data"
local NATIVE_RIVALS = {
  perf = "perf record -q --call-graph dwarf -e cpu-clock -F 1000 -o {scratch}/dumps.data -- ",
  samply = "samply record -s -r 1000 -o {scratch}/profile.json.gz -- ",
}
local PY_SPY = "sh {bench}/programs/py_spy.sh {scratch}/spied.txt "

local function watched(what, depth)
  return ("/usr/bin/python3 {bench}/programs/watched.py %s %d {15000}"):format(what, depth)
end

-- The script fails if under 99.5% of the stacks are whole.
local function is_whole(job)
  return common.sums_to("echo 1", tallies.count("whole of"), { job = job .. SHARE })
end

local function add(name, title, command, prefixes, more)
  local row = { name = name, title = title, job = RECORD .. command, against = "tools", tools = {} }
  for rival, prefix in pairs(prefixes) do row.tools[rival] = prefix .. command end
  for field, value in pairs(more) do row[field] = value end
  row.check = is_whole(row.job)
  rows[#rows + 1] = row
end

-- With this site first on the search path, no runtime is recognised.
local NATIVE = "XPERF_PATH={bench}/programs/no_runtimes"

add("stacks-added", "Time that `record -g -F 1000` adds to a workload, against stack dumps", watched("own", 3),
  NATIVE_RIVALS, { env = NATIVE, alone = watched("own", 3) })
add("stacks-cpu", "The recorder's CPU time at 1 kHz, against writing stack dumps", watched("profiler", 3),
  NATIVE_RIVALS,
  { env = NATIVE, times_itself = true, target = 1 })
add("python-added", "Time that `record -g -F 1000` adds to Python, ten frames deep", watched("own", 10),
  { ["py-spy"] = PY_SPY .. "-- " }, { alone = watched("own", 10), target = 2 })
add("python-cpu", "The CPU time meanwhile, against `py-spy --nonblocking`", watched("profiler", 10),
  { ["py-spy"] = PY_SPY .. "--nonblocking -- " }, { times_itself = true, target = 10 })

rows[#rows + 1] = {
  name = "record-true-stacks", title = "`record -g -e cpu-clock true`",
  job = "record -g -e cpu-clock -o true.data true",
  target = 10, check = { job = "record -g -e cpu-clock -o true.data true && {program} script --header -i true.data",
    tally = tallies.count("^# event : name = cpu%-clock") },
}

rows[#rows + 1] = {
  name = "always-on", title = "`record -g -F 99 --switch-output` on a busy cgroup: CPU seconds for each second",
  under = "{bench}/programs/always_on.sh", job = "record -g -F 99 --switch-output=10s --switch-max-files 2",
  against = false, times_itself = true, resident = 100e6,
  check = common.sums_to("echo 1", tallies.count(" python3$")),
}

return rows
