local common = require("bench.common")
local tallies = require("bench.tallies")

local FASTER, ALIASES, report, sums_to = common.FASTER, common.ALIASES, common.report, common.sums_to

local MANY_EVENTS = ("faults,cs,migrations,minor-faults,task-clock"):rep(40, ",")
local GRANITE_RAPIDS = "PERF_CPUID=GenuineIntel-6-AD-1"

-- Each tool's level 1 values, to the one decimal that perf prints.
local topdown = tallies.by_line(function(line)
  local value, name = line:lower():gsub("tma_", ""):match("([%d.]+) %% +([%a_]+)")
  return name and name .. " " .. value
end)

-- The shares of the instructions that have any, by their order in the function.
local function instructions(path)
  local count = 0
  return tallies.by_line(function(line)
    local share = line:match("^ +([%d.]+) +: +%x+: ") or line:match("^ *([%d.]*)%%? +%+0x%x+ ")
    count = count + (share and 1 or 0)
    return (tonumber(share) or 0) > 0 and count or nil, share
  end)(path)
end

-- The kernel's first software events, which every version lists.
local software_events = tallies.by_line(function(line)
  local name = line:match("^ *(%a+%-clock)%f[%s%z]") or line:match("^ *(m%a+or%-faults)%f[%s%z]")
  return name
end)

local function script(name, flags, tally, sizes)
  return { name = "script-" .. name, job = "script " .. flags, target = FASTER, sizes = sizes ~= false,
    check = { tally = tally, share = 0.98 } }
end

local function top(name, flags)
  return {
    name = name, title = ("`top%s`, its own CPU time"):format(flags), under = "bash {bench}/programs/watch.sh",
    job = "top --stdio -e cpu-clock -d 1 -E 20" .. flags, times_itself = true, target = 2,
    check = { tally = tallies.holds("_PyPegen_is_memoized") },
  }
end

local WATCH_BUILD = "top -g -d 0.1 -E 20 --refreshes %d -- bash {bench}/programs/build.sh 600"

return {
  title = "Commands and layouts",
  about = [[
`report --stats` does little but map the file, so its ratio follows how the page cache holds that: from 2.6 to 4.0 for
the same bytes. A huge function's annotation is decoded and laid out on one core, while perf runs objdump on the second.
Most of `stat -r` is the command's own fork and exec.]],
  report("sort-comm", "-s comm,dso", "build", "comm,dso"),
  report("sort-pid", "-s pid", "build", "pid"),
  report("hierarchy", "--hierarchy", "flat", "dso,sym"),
  report("callers", "--no-children -g caller", "build", "dso"),
  report("fractal", "--no-children -g fractal", "stacks", "dso"),
  { name = "every-stack", job = "report --stdio --no-children -g folded,0,count -i {stacks.data}", target = FASTER,
    sizes = true, check = { share = ALIASES, tally = tallies.by_line(function(line)
      local samples, stack = line:match("^(%d+) (f%d+;.*)")
      return stack, samples
    end) } },
  report("filter", "--dsos libc.so.6", "flat", "sym"),
  report("weights", "-s sym,local_weight", "accesses", "sym,local_weight", { target = 5 }),
  report("layout-branches", "-b", "branches", "symbol_from,symbol_to"),
  common.floored("layout-contention", "report --stdio --layout contention", "sharing",
    sums_to("perf script -F data_src -i {sharing.data} | grep -c HitM",
      tallies.json("lines", function(row) return row.line, row.hitm end),
      { job = "report --layout contention --format json -i {sharing.data}" })),
  report("layout-memory", "--mem-mode", "accesses", "sym", { target = 5 }),
  { name = "layout-total-cycles", job = "report --stdio --total-cycles -i {branches.data}", target = 5, sizes = true,
    check = { tally = tallies.count("%[.* %-> .*%]"), share = ALIASES } },
  common.floored("layout-teams", "report --layout teams -s " .. common.TEAMS, "build",
    sums_to("{scan} {build.data}", tallies.by_line(function(line)
      local samples = line:match("^ *[%d.]+%% +([%d,]+) +[%d,]+ +[(@]")
      return samples and "samples", samples
    end))),
  { name = "stats", job = "report --stats -i {jit.data}", target = FASTER, sizes = true,
    check = { job = "report --stats -i {jit.data} | grep -oE 'SAMPLE events: +[0-9]+' | sed -n 1p",
      tally = tallies.text } },
  { name = "layout-diff", title = "`diff`, flat", job = "diff {flat.data} {flat-again.data}", target = 5,
    check = { job = "diff -t '|' {flat.data} {flat-again.data}", tally = tallies.changes, share = ALIASES } },
  { name = "annotate", job = "annotate --stdio -i {flat.data} _PyEval_EvalFrameDefault", target = FASTER, sizes = true,
    check = { tally = instructions, share = ALIASES } },
  { name = "annotate-among-many", title = "`annotate` one of a million sampled functions", target = FASTER,
    job = "annotate --stdio -i {symbols.data} f1",
    -- Its code is zeros, which objdump leaves out.
    check = { tally = tallies.by_line(function(line) return line:match("(%d+) samples") end) } },
  { name = "annotate-huge", title = "`annotate` a function of 40,000 lines", target = FASTER,
    job = "annotate --stdio -i {huge.data} huge", check = { tally = instructions, share = ALIASES } },

  script("flat", "-i {flat.data}", tallies.text),
  script("fields", "-F comm,tid,time,ip,sym -G -i {build.data}", tallies.text),
  script("branches", "-F ip,brstack -i {branches.data}", tallies.count("/P/")),
  script("java", "-i {java.data}", tallies.text, false),

  top("top-flat", ""),
  top("top-graphs", " -g"),
  { name = "growth-top", title = "`top -g` on a build, against a fifth of the time", job = WATCH_BUILD:format(200),
    peer = WATCH_BUILD:format(40), against = "xperf", target = 0.1, memory = 1.5,
    check = { tally = tallies.holds("cc1plus") } },

  { name = "stat-repeat", title = "`stat -r 200`", job = "stat -o /dev/stdout -r {200} -e task-clock true", target = 1,
    sizes = true, check = { tally = tallies.by_line(function(line) return line:match("%((%d+) runs%)") end) } },
  -- The command reports the CPU time that its parent has used.
  { name = "stat-intervals", title = "`stat -I 10` over 200 events, its own CPU time", target = 2, times_itself = true,
    job = "stat -I 10 -o /dev/null -e " .. MANY_EVENTS .. " bash {bench}/programs/parent_cpu.sh 5",
    check = { job = "stat -x, -I 10 --interval-count 2 -e " .. MANY_EVENTS .. " sleep 1 2>&1",
      tally = tallies.count("^ *[%d.]+,.*,task%-clock,") } },
  { name = "stat-vendor-group", job = "stat -M TopdownL1 true", target = 1,
    env = GRANITE_RAPIDS .. " SYSFS_PATH={sysfs} LD_PRELOAD={scripted.so} XPERF_PATH={vendors}",
    check = { job = "stat -M TopdownL1 true 2>&1", tally = topdown } },
  -- Within 10% for noise.
  { name = "stat-true-vendor", title = "`stat true` with vendors' files, against without", against = "xperf",
    job = "stat -e task-clock true", env = GRANITE_RAPIDS .. " XPERF_PATH={vendors}", peer_env = GRANITE_RAPIDS,
    target = 0.9,
    check = { job = "stat -x, -e task-clock true 2>&1", tally = tallies.count("^[%d.]+,msec,task%-clock") } },

  { name = "list", job = "list", target = 1, check = { tally = software_events } },
  { name = "check", title = "`check` of 5,000 metrics", job = "check {metrics.yaml}", against = false, sizes = true,
    check = sums_to("echo {5000}", tallies.by_line(function(line) return line:match("(ok): (%d+) metric") end)) },
  -- The first takes a fault for each page that it touches, beside the few that both take.
  { name = "compare", title = "`compare -r 10`", against = false,
    job = "compare -r 10 -e faults --format json \"{counted} touch 20000\" \"{counted} touch 0\"",
    check = sums_to("echo 20000", tallies.json("metrics", function(row)
      return row.metric == "faults" and row.metric, row.a - row.b
    end), { share = 0.99 }) },
}
