-- Results as Markdown: the table of a run, the manual's page, and the README's rows.
local inputs = require("bench.inputs")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local results = require("bench.results")
local support = require("support")
local system = require("xperf.core.system")
local units = require("xperf.units")

local duration, times = results.duration, results.times

local page = {}

local RECORDINGS = {
  { "flat", "A debug Python compiling its library" },
  { "jit", "Node.js on recursive JSON work, with `-g`" },
  { "build", "A loop of `g++` and pipelines, with `-g`" },
  { "dwarf", "The same Python, with 16 KB stack dumps" },
  { "trace", "System calls and switches of `perf bench sched messaging`" },
}
-- The manual shows the rows that help a person choose. A run prints them all.
local PAGE_ROWS = {
  "headline", "tracing", "stacks-cpu", "python-added", "python-cpu", "record-true-stacks", "always-on", "added-offcpu",
}
local README_ROWS = {
  ["report-flat"] = "`report`", ["report-jit"] = "`report` with call graphs, Node.js",
  ["hook-samples"] = "A Lua hook, against a Python one", ["python-cpu"] = "The profiler's CPU time for Python stacks",
  ["added-syscalls-bpftrace"] = "Time added by timing each system call of a loop",
  ["added-offcpu"] = "Time added by off-CPU stacks of a pipe ping-pong",
  ["added-allocs"] = "Time added by a heap profile",
}

local METHOD = [[
# Performance

## Method

```sh
tests/bench/run --size %s path/to/newer/perf
tests/bench/run --size %s --markdown page >docs/performance.md
```

A ratio is the fastest peer's time over xperf's, after xperf's result has been [checked](testing.md#the-benchmark).
Times are wall times of the whole process with a warm page cache, unless a row says that it is CPU time, or time that is
added to a workload. xperf's is a median. A slow peer is timed once, so expect a ratio to move by a fifth between runs.

The benchmark also times every other command, key, layout, format and script, and how each grows with its input.
The rows that name py-spy need it on the `PATH`, and samply needs `perf_event_paranoid` at 1 or less.

The machine: %s, %s cores, Linux %s, %s.
The peers: %s.
]]

local function line_of(cells) return "| " .. table.concat(cells, " | ") .. " |\n" end

-- A column is { title, cell, left }.
local function table_of(columns, items)
  local titles, rules, lines = {}, {}, {}
  for i, column in ipairs(columns) do titles[i], rules[i] = column[1], column.left and "---" or "--:" end
  for _, item in ipairs(items) do
    local cells = {}
    for i, column in ipairs(columns) do cells[i] = column[2](item) or "" end
    lines[#lines + 1] = line_of(cells)
  end
  return line_of(titles) .. "|" .. table.concat(rules, "|") .. "|\n" .. table.concat(lines)
end

local function chosen(list, wanted)
  local kept = {}
  for _, item in ipairs(list) do kept[#kept + 1] = wanted(item) and item or nil end
  return kept
end

local function title_of(result)
  if result.row.title then return result.row.title end
  local input = result.row.job:match("%-i {(%w+)%.data}")
  local job = result.row.job:gsub(" %-%-stdio", ""):gsub(" %-i %b{}", ""):gsub("=%b{}%S*", ""):gsub("%s+$", "")
  return ("`%s`%s"):format(job, input and ", " .. input or "")
end

local function marked(result, miss, text)
  return table.concat(result.misses, " "):find(miss) and ("**%s, missed**"):format(text) or text
end

local function rivals_of(result)
  local texts = {}
  for i, rival in ipairs(result.rivals or {}) do texts[i] = ("%s: %s"):format(rival.name, duration(rival)) end
  return table.concat(texts, "; ")
end

local JOB, TIME = { "Job", title_of, left = true }, { "xperf", function(r) return r.seconds and duration(r) end }
local AGAINST = { "Against", rivals_of, left = true }
local TARGET = { "Target", function(r) return r.row.target and ("%.3gx"):format(r.row.target) end }
local GROWTH = { "Growth", function(r) return r.growth and marked(r, "growth", ("%.1f"):format(r.growth)) end }
local RATIO = { "Ratio", function(r)
  if r.row.against == "scan" then return r.ratio and ("%.0f scans"):format(1 / r.ratio) end
  return r.ratio and marked(r, "time", times(r.ratio))
end }
local MEMORY = { "Peak memory", function(r)
  local share = r.row.memory and r.memory and (" (%.0f%% of the other's)"):format(100 * r.memory) or ""
  return r.peak and marked(r, "memory", units.size(r.peak) .. share)
end }

local function verdict_of(result)
  local problem = result.failed and "FAILED: " .. result.failed or result.skipped and "skipped: " .. result.skipped
  return problem and problem:gsub("[|\n]+", " "):sub(1, 300)
    or result.misses[1] and "MISSED " .. table.concat(result.misses, ", ") or "ok"
end

local RUN_COLUMNS = {
  { "Row", function(r) return r.row.name end, left = true }, TIME,
  { "Tiny", function(r) return r.tiny and duration({ seconds = r.tiny }) end }, GROWTH, AGAINST, RATIO, TARGET, MEMORY,
  { "Agreement", function(r) return r.agreement and ("%.2f%%"):format(math.floor(r.agreement * 1e4) / 100) end },
  { "Took", function(r) return ("%.0f s"):format(r.took) end }, { "Result", verdict_of, left = true },
}

function page.line(result)
  return (table_of(RUN_COLUMNS, { result }):match("[^\n]*\n$"))
end

-- The furthest from its target first.
function page.rows(list)
  table.sort(list, function(a, b)
    if (#a.misses > 0) ~= (#b.misses > 0) then return #a.misses > 0 end
    if a.standing ~= b.standing then return a.standing < b.standing end
    return a.row.name < b.row.name
  end)
  return table_of(RUN_COLUMNS, list)
end

local function peer_names(list, pattern)
  local names = {}
  for _, result in ipairs(list) do
    for _, rival in ipairs(result.rivals or {}) do names[rival.name] = rival.name:find(pattern) end
  end
  return maps.sorted_keys(names)
end

local function perf_columns(list)
  local columns = { JOB, TIME }
  for _, name in ipairs(peer_names(list, "^perf")) do
    columns[#columns + 1] = { name, function(result)
      local rival = chosen(result.rivals, function(rival) return rival.name == name end)[1]
      return rival and duration(rival)
    end }
  end
  return lists.append(columns, { RATIO, TARGET, GROWTH, MEMORY })
end

local function without_empty(columns, list)
  return chosen(columns, function(column)
    return chosen(list, function(result) return (column[2](result) or "") ~= "" end)[1]
  end)
end

local function section_tables(list)
  local parts = {}
  for i, columns in ipairs({ perf_columns(list), { JOB, TIME, AGAINST, RATIO, TARGET, GROWTH, MEMORY } }) do
    local own = chosen(list, function(result) return (result.row.against == "perf") == (i == 1) end)
    parts[#parts + 1] = own[1] and table_of(without_empty(columns, own), own)
  end
  return table.concat(parts, "\n")
end

local function recordings()
  local function path_of(entry) return ("%s/%s.data"):format(inputs.folder(), entry[1]) end
  local made = chosen(RECORDINGS, function(entry) return system.status(path_of(entry)) end)
  return table_of({
    { "Recording", function(entry) return entry[1] end, left = true },
    { "Program", function(entry) return entry[2] end, left = true },
    { "Samples", function(entry)
      return units.grouped(support.must({ inputs.path("scan"), path_of(entry) }).stdout:match("%d+"))
    end },
    { "Size", function(entry) return units.size(system.status(path_of(entry)).size) end },
  }, made)
end

local function method(list, size)
  local function said(command) return support.must(command).stdout:match("[^\n]*") end
  return METHOD:format(size, size, said("LC_ALL=C lscpu | sed -n 's/^Model name: *//p'"),
    said("nproc"),
    said("uname -r"):match("%d+%.%d+"), said(". /etc/os-release && echo $PRETTY_NAME"),
    table.concat(peer_names(list, " "), ", "))
end

function page.page(list, size)
  local shown = lists.set(PAGE_ROWS)
  local measured = chosen(list, function(result)
    return result.seconds and (shown[result.row.section.name] or shown[result.row.name])
  end)
  local parts = { method(measured, size), recordings() }
  for i, result in ipairs(measured) do
    local section = result.row.section
    if i == 1 or section ~= measured[i - 1].row.section then
      local own = chosen(measured, function(other) return other.row.section == section end)
      parts[#parts + 1] = ("## %s\n\n%s%s"):format(section.title, section.about and section.about .. "\n\n" or "",
        section_tables(own))
    end
  end
  return table.concat(parts, "\n")
end

local function fastest_rival(result)
  local fastest
  for _, rival in ipairs(result.rivals) do
    if rival.seconds and (not fastest or rival.seconds < fastest.seconds) then fastest = rival end
  end
  return ("%s: %s"):format(fastest.name, duration(fastest))
end

function page.readme(list)
  return table_of({
    { "Job", function(r) return README_ROWS[r.row.name] end, left = true }, TIME,
    { "The fastest peer", fastest_rival, left = true }, RATIO,
  }, chosen(list, function(result) return README_ROWS[result.row.name] and result.ratio end))
end

return page
