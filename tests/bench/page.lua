-- Results as Markdown: the table of a run, the manual's page, and the README's rows.
local inputs = require("bench.inputs")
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
  { "java", "Deep recursion in Java, with `-g`" },
  { "processes", "10,000 short processes, with `-g`" },
  { "busy", "Faults, futexes and switches of pipe and futex benchmarks" },
  { "system", "The whole machine's scheduler and block events, during the same" },
  { "branches", "Made up: 16 branches in each sample" },
  { "accesses", "Made up: loads and stores with their weights" },
}
local README_ROWS = {
  ["report-flat"] = "`report`", ["report-jit"] = "`report` with call graphs, Node.js",
  ["report-dwarf"] = "`report` with DWARF unwinding", ["script-trace"] = "`script` text of tracepoints",
  ["hook-samples"] = "A Lua hook, against a Python one", ["record-true"] = "`record true`",
}

local METHOD = [[
# Performance

## Method

```sh
tests/bench/run --runs 5 path/to/newer/perf path/to/samply
tests/bench/run --markdown page >docs/performance.md
```

A ratio is the faster peer's wall time over xperf's: whole process, warm page cache, output to `/dev/null`, after
xperf's result has been [checked](testing.md#the-benchmark). xperf's time is a median. A slow peer is timed once, so
expect a ratio to move by a fifth between runs.

*Growth* is how many times as long the job takes as on a tenth of its input; over 12 is a miss. A job that no peer does
is set against *scan*, a one-thread loop that only maps the recording and counts its samples. It loads no symbols, debug
information or stacks, and three times its time is an aim, not a target.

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
  return require("xperf.lists").append(columns, { RATIO, TARGET, GROWTH, MEMORY })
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

local function corpus_summary(list)
  table.sort(list, function(a, b) return a.ratio < b.ratio end)
  return ("In %d runs of `report` and `script` on public recordings, the ratio is at least %s, and %s at the median.\n")
    :format(#list, times(list[1].ratio), times(list[math.ceil(#list / 2)].ratio))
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

local function method(list)
  local function said(command) return support.must(command).stdout:match("[^\n]*") end
  return METHOD:format(said("LC_ALL=C lscpu | sed -n 's/^Model name: *//p'"), said("nproc"),
    said("uname -r"):match("%d+%.%d+"), said(". /etc/os-release && echo $PRETTY_NAME"),
    table.concat(peer_names(list, " "), ", "))
end

local function misses(list)
  local missed = chosen(list, function(result) return result.misses[1] end)
  local what = { "What misses", function(r) return table.concat(r.misses, ", ") end, left = true }
  if not missed[1] then return "## Misses\n\nEvery row meets its targets.\n" end
  return "## Misses\n\n" .. table_of(without_empty({ JOB, what, RATIO, TARGET, GROWTH }, missed), missed)
end

function page.page(list)
  local parts, measured = { method(list), recordings() }, chosen(list, function(result) return result.seconds end)
  for i, result in ipairs(measured) do
    local section = result.row.section
    if i == 1 or section ~= measured[i - 1].row.section then
      local own = chosen(measured, function(other) return other.row.section == section end)
      parts[#parts + 1] = ("## %s\n\n%s%s"):format(section.title, section.about and section.about .. "\n\n" or "",
        section.name == "corpus" and corpus_summary(own) or section_tables(own))
    end
  end
  parts[#parts + 1] = misses(list)
  return table.concat(parts, "\n")
end

function page.readme(list)
  return table_of({
    { "Job", function(r) return README_ROWS[r.row.name] end, left = true }, TIME,
    { "The faster of " .. table.concat(peer_names(list, "^perf"), " and "),
      function(r) return duration({ seconds = r.ratio * r.seconds }) end },
    RATIO,
  }, chosen(list, function(result) return README_ROWS[result.row.name] and result.ratio end))
end

return page
