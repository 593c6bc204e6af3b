local common = require("bench.common")
local tallies = require("bench.tallies")

local ALIASES, rows_by = common.ALIASES, common.rows_by

local function callers(input)
  local check = rows_by("overhead_children,sym", "--children --no-inline -s sym -i " .. input, 0.98)
  check.tally = tallies.named_rows
  return check
end

local function hook(name, input)
  return ("script -s {bench}/hooks/%s -i %s"):format(name, input)
end

local function firefox(input)
  local import = ("import -s -o {scratch}/profile.json {%s.data}"):format(input)
  return {
    name = "firefox-" .. input, job = ("report --format firefox -i {%s.data}"):format(input), peer = import,
    against = "samply", target = 3,
    check = { peer = import .. " >/dev/null && cat {scratch}/profile.json", tally = tallies.firefox, share = 0.99 },
  }
end

local RECORD_WORK =
  "record -e cpu-clock -F 25000 --call-graph fp -o {scratch}/work.data -- "
  .. "python3.11-dbg {bench}/programs/compile.py fixed"
local RECORDS_OF_WORK = RECORD_WORK .. " >/dev/null && {program} report --stats -i {scratch}/work.data"

return {
  title = "Headline jobs",
  { name = "report-flat", job = "report --stdio -i {flat.data}", target = 8,
    check = rows_by("sample,comm,dso,sym", "--no-children -i {flat.data}", ALIASES) },
  { name = "report-jit", title = "`report` with call graphs, jit", job = "report --stdio -i {jit.data}", target = 30,
    memory = 0.25, check = callers("{jit.data}") },
  { name = "report-build", title = "`report` with call graphs, build", job = "report --stdio -i {build.data}",
    target = 20, memory = 0.25, check = callers("{build.data}") },
  { name = "report-dwarf", job = "report --stdio --no-inline -i {dwarf.data}", target = 20, memory = 0.25,
    check = callers("{dwarf.data}") },
  { name = "report-srcline", job = "report --stdio -s srcline -i {flat.data}", target = 4,
    check = rows_by("sample,srcline", "-s srcline --dsos python3.11d -i {flat.data}", ALIASES) },

  { name = "script-jit", job = "script -i {jit.data}", target = 10, check = { tally = tallies.text, share = ALIASES } },
  { name = "script-trace", job = "script -i {trace.data}", target = 5, check = { tally = tallies.text } },
  { name = "script-dwarf", title = "`script` with inline frames, dwarf", job = "script -i {dwarf.data}", target = 10,
    check = { tally = tallies.text, share = 0.98 } },

  { name = "hook-samples", title = "A Lua hook against a Python one, flat", job = hook("period.lua", "{flat.data}"),
    peer = hook("period.py", "{flat.data}"), target = 30, check = { tally = tallies.weighed, share = ALIASES } },
  { name = "hook-tracepoints", title = "A Lua hook against a Python one, trace", target = 15,
    job = hook("latency.lua", "{trace.data}"), peer = hook("latency.py", "{trace.data}"),
    check = { tally = tallies.weighed } },

  { name = "folded", title = "`report --format folded` against `perf script` alone, jit", target = 30,
    job = "report --format folded -i {jit.data}", peer = "script -i {jit.data}",
    check = { job = "report --format folded --no-inline -i {jit.data}", tally = tallies.folded, share = ALIASES,
      peer = "script -G -F period,ip,sym -i {jit.data}", peer_tally = tallies.leaves } },
  firefox("jit"),
  firefox("dwarf"),

  { name = "stat-true", job = "stat -e task-clock true", target = 2,
    check = { job = "stat -x, -e task-clock true 2>&1", tally = tallies.count("^[%d.]+,msec,task%-clock") } },
  { name = "record-true", title = "`record -e cpu-clock true`", job = "record -e cpu-clock -o true.data true",
    target = 30, check = { job = "record -e cpu-clock -o true.data true && {program} script --header -i true.data",
      tally = tallies.count("^# event : name = cpu%-clock") } },
  -- Within 3% for noise. xperf's buffers must lose nothing; the ticks that the kernel skips have another note.
  { name = "record-overhead", title = "A workload's own time under `record -F 25000 --call-graph fp`",
    job = RECORD_WORK,
    target = 0.97, times_itself = true, check = { tally = tallies.text,
      job = RECORDS_OF_WORK .. " 2>&1 | grep -oE 'were lost; raise -m,|SAMPLE events' | sort -u",
      peer = RECORDS_OF_WORK .. " | grep -o 'SAMPLE events' | sort -u" } },
  { name = "growth-samples", title = "`report`, flat, against a tenth of the samples", against = "xperf",
    job = "report --stdio -i {flat.data}", peer = "report --stdio -i {flat-sparse.data}", target = 0.1, memory = 1.5,
    check = common.sums_to("{scan} {flat.data}", tallies.stated_samples) },
}
