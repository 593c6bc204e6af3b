-- The rows beyond the headline targets: every command, format, layout, key, script and Lua object, and large shapes.
-- The fields are described in rows.lua.
local tallies = require("bench.tallies")

local FASTER, ALIASES, FLOOR = 3, 0.99, 1 / 3

local rows = {}

local function add(name, job, row)
  row.name, row.job = name, job
  rows[#rows + 1] = row
end

local rows_by = tallies.rows_by

local function against_floor(name, job, input, check)
  add(name, job, { against = "scan", peer = input, target = FLOOR, sizes = true, check = check })
end

-- Reports that perf also makes: the flags, the input, and the fields that must agree.
for _, row in ipairs({
  { "sort-comm", "-s comm,dso", "build", "sample,comm,dso", sizes = true },
  { "sort-pid", "-s pid", "build", "sample,pid", sizes = true },
  { "hierarchy", "--hierarchy", "flat", "sample,dso,sym", sizes = true },
  { "callers", "--no-children -g caller", "build", "sample,dso", sizes = true },
  { "filter", "--dsos libc.so.6", "flat", "sample,sym", sizes = true },
  { "layout-branches", "-b", "branches", "sample,symbol_from,symbol_to", sizes = true },
  { "layout-memory", "--mem-mode", "loads", "sample,sym", sizes = true, target = 5 },
  { "weights", "-s sym,local_weight", "loads", "sample,sym,local_weight", sizes = true, target = 5 },
  { "shape-threads", "-s pid", "threads", "sample,pid" },
  { "shape-mappings", "-s dso", "mappings", "sample,dso" },
  { "shape-symbols", "", "symbols", "sample,sym", sizes = true },
  { "shape-stacks", "", "stacks", "sample,sym", sizes = true },
  { "shape-java", "", "java", "sample,dso" },
  { "shape-c++", "-s srcline", "templates", "sample,srcline", share = 0.95 },
  { "shape-processes", "", "processes", "sample,comm,dso", sizes = true },
  { "shape-zstd", "", "zstd", "sample,dso,sym", sizes = true },
}) do
  local name, flags, input, fields = unpack(row)
  input = (" -i {%s.data}"):format(input)
  local selection = flags:match("%-%-dsos %S+") or flags:match("^%-b") or ""
  add(name, "report --stdio " .. flags .. input, { target = row.target or FASTER, sizes = row.sizes,
    check = rows_by(fields, ("--no-children %s -s %s%s"):format(selection, fields:match(",(.*)"), input),
      row.share or ALIASES) })
end

add("layout-total-cycles", "report --stdio --total-cycles -i {branches.data}", { target = 5, sizes = true,
  check = { tally = tallies.count("%[.* %-> .*%]"), share = ALIASES } })
add("shape-pipe", "report --stdio -i -", { under = "bash {bench}/programs/pipe.sh {pipe.data}", target = FASTER,
  sizes = true, check = rows_by("sample,dso", "-i -") })
add("stats", "report --stats -i {jit.data}", { target = FASTER, sizes = true,
  check = { job = "report --stats -i {jit.data} | grep -oE 'SAMPLE events: +[0-9]+' | sed -n 1p",
    tally = tallies.text } })
add("annotate", "annotate --stdio -i {flat.data} _PyEval_EvalFrameDefault", { target = FASTER, sizes = true,
  check = { tally = tallies.holds("_PyEval_EvalFrameDefault") } })

for name, flags in pairs({
  flat = "-i {flat.data}", fields = "-F comm,tid,time,ip,sym -G -i {build.data}",
  branches = "-F ip,brstack -i {branches.data}", java = "-i {java.data}",
}) do
  add("script-" .. name, "script " .. flags, { target = FASTER, sizes = name ~= "java",
    check = { tally = name == "branches" and tallies.count("/P/") or tallies.text, share = 0.98 } })
end

-- The recording is several times the size of the memory allowed.
for _, command in ipairs({ "report", "script" }) do
  add("capped-" .. command, command .. " --no-inline -i {dwarf.data}",
    { against = false, resident = 128 * 2 ^ 20, check = { tally = tallies.holds("_PyEval_EvalFrameDefault") } })
end

for _, key in ipairs({
  "comm", "dso", "sym", "symoff", "srcline", "srcfile", "pid", "tid", "tgid", "mode", "time", "host", "file", "slice",
  "pool", "namespace", "owner={root}/examples/teams",
}) do
  local job = ("report --stdio -s %s -i {flat.data}"):format(key)
  against_floor("key-" .. key:match("%a+"), job, "{flat.data}",
    { job = job .. " -t '|' -F sample", peer = "{flat.data}", tally = tallies.total })
end
for key, input in pairs({
  cpu = "loads", addr = "loads", mem = "loads", weight = "loads", ["field=id"] = "trace",
}) do
  local job = ("report --stdio -s %s -i {%s.data}"):format(key, input)
  against_floor("key-" .. key:match("%a+"), job, "{" .. input .. ".data}",
    { job = job .. " -t '|' -F sample", tally = tallies.total })
end
add("key-site", "report --stdio -s {root}/examples/site/keys/area.lua -i {flat.data}", {
  peer = "report --stdio -s sym -i {flat.data}", against = "xperf", target = 1 / 1.2,
  check = { tally = tallies.by_line(function(line) return line:match("^# .* ([%d,]+) samples") end) },
})
against_floor("layout-teams", "report --layout teams -s owner={root}/examples/teams -i {build.data}", "{build.data}",
  { tally = tallies.holds("Cost by team"), alone = true })

for _, format in ipairs({ "csv", "json", "markdown", "html", "folded", "pprof", "speedscope", "firefox" }) do
  local job = ("report --format %s -i {build.data}"):format(format)
  against_floor("format-" .. format, job, "{build.data}", { alone = true, tally = tallies.holds("cc1plus"),
    job = format == "pprof" and job .. " | gunzip" or nil })
end
for _, format in ipairs({ "csv", "json" }) do
  against_floor("rows-" .. format, ("report --format %s -i {symbols.data}"):format(format), "{symbols.data}",
    { alone = true, tally = tallies.holds("f999") })
end
against_floor("rows-hierarchy", "report --stdio -H -i {symbols.data}", "{symbols.data}",
  { alone = true, tally = tallies.holds("f999") })
add("rows-diff", "diff {symbols-tenth.data} {symbols-tenth.data}",
  { target = FASTER, check = { alone = true, tally = tallies.holds("f999") } })

for script, input in pairs({
  syscalls = "trace", fileio = "trace", futex = "busy", offcpu = "busy", runqueue = "system", wakeups = "system",
  faults = "busy", blockio = "system", shortlived = "processes",
}) do
  input = "{" .. input .. ".data}"
  against_floor("run-" .. script, ("script -s %s -i %s"):format(script, input), input,
    { alone = true, tally = tallies.holds("%d") })
end
add("run-funclatency", "script -s funclatency --function {libc}:getppid -- perf bench syscall basic -l {100000}",
  { against = false, sizes = true, check = { tally = tallies.holds("syscall%-basic +%d") } })

local OBJECTS = "lua {bench}/programs/objects.lua "
against_floor("object-samples", OBJECTS .. "samples {flat.data}", "{flat.data}", { tally = tallies.total })
for object, count in pairs({ stats = 1e7, hist = 1e7, spans = 1e7, counters = 1e6 }) do
  add("object-" .. object, ("%s%s {%d}"):format(OBJECTS, object, count),
    { against = false, sizes = true, check = { tally = tallies.holds("right") } })
end

add("list", "list", { target = 1, check = { tally = tallies.holds("task%-clock") } })
add("check", "check {metrics.yaml}", { against = false, sizes = true, check = { tally = tallies.holds("metrics") } })
add("compare", "compare -r 10 'perf bench syscall basic -l 100000' true",
  { against = false, check = { tally = tallies.holds("%d") } })
add("stat-repeat", "stat -o /dev/stdout -r {200} -e task-clock true",
  { target = 1, sizes = true, check = { tally = tallies.holds("task%-clock") } })
for _, format in ipairs({ "text", "csv", "json", "markdown", "html", "openmetrics" }) do
  add("stat-" .. format, ("stat -o - --format %s --per-thread {counted} many {2000} 1"):format(format),
    { against = false, sizes = true, check = { tally = tallies.holds("many") } })
end

table.sort(rows, function(a, b) return a.name < b.name end)
return rows
