-- Checks and times each chosen row, and prints a Markdown table, the worst row first.
-- Fails if a row misses its target.
local contest = require("bench.contest")
local inputs = require("bench.inputs")
local support = require("support")
local system = require("xperf.core.system")
local units = require("xperf.units")

local COMMAND = {
  about = "Time xperf against the system's perf and each PEER: another perf, or samply",
  usage = { "[OPTIONS] [PEER...]" },
  options = {
    { name = "set", value = "SET", choices = { "headline", "rest", "all" }, default = "all",
      about = "The headline targets take about 10 minutes and the rest about 17, with making the inputs" },
    { name = "only", value = "GLOB,...", list = true, about = "The rows to run" },
    { name = "skip", value = "GLOB,...", list = true, about = "The rows to leave out" },
    { name = "list", about = "Name the rows and stop" },
    { name = "size", value = "SHARE", type = "number", default = 1, about = "Scale the workloads' lengths" },
    { name = "runs", value = "N", type = "count", default = 3, about = "The fewest timed runs of a command" },
    { name = "slow", value = "SECONDS", type = "number", default = 1,
      about = "Time a peer only once if it takes longer than this; for xperf, twice this" },
    { name = "folder", value = "FOLDER", default = support.root .. "/build/bench", about = "Keep recordings here" },
    { name = "seconds", value = "N", type = "count", default = 60, about = "The time that one run may take" },
    { name = "memory", value = "SIZE", type = "size", default = 2 ^ 33, about = "The memory that one run may take" },
  },
}

local HEADLINE = {
  "report-*", "script-jit", "script-trace", "script-dwarf", "hook-*", "folded", "firefox-*", "stat-true", "record-*",
  "growth-samples",
}
local MOST_GROWTH = 12

local function matches(globs, name)
  for _, glob in ipairs(globs or {}) do
    if system.glob_matches(glob, name) then return true end
  end
end

local function chosen_rows(options)
  local rows = {}
  for _, row in ipairs(require("bench.rows")) do
    row.is_headline = matches(HEADLINE, row.name) or false
    local in_set = options.set == "all" or (options.set == "headline") == row.is_headline
    if in_set and matches(options.only or { "*" }, row.name) and not matches(options.skip, row.name) then
      rows[#rows + 1] = row
    end
  end
  return rows[1] and rows or error("no row matches; --list names them", 0)
end

local function peers_of(words)
  local peers = { perf = {}, samply = {}, xperf = { { program = support.program, name = "xperf" } } }
  peers.scan = { { program = inputs.path("scan"), name = "scan" } }
  words[#words + 1] = "perf"
  for _, word in ipairs(words) do
    local program = word:find("/") and system.real_path(word) or word
    local kind, version = support.must({ program, "--version" }).stdout:match("^(%S+)%D*([%d.]*%d)")
    table.insert(peers[kind] or error(word .. " is neither perf nor samply", 0),
      { program = program, name = kind .. " " .. version })
  end
  return peers
end

local function duration(result)
  if result.seconds == math.huge then return "failed" end
  return (result.timed_out and "over " or "") .. units.duration(result.seconds * 1e9)
end

local function misses_of(row, ours, ratio, memory)
  local misses = {}
  misses[#misses + 1] = ratio and row.against ~= "scan" and ratio < row.target and "time" or nil
  local too_large = row.memory and memory > row.memory or row.resident and ours.peak > row.resident
  misses[#misses + 1] = too_large and "memory" or nil
  misses[#misses + 1] = ours.tenth and ours.seconds > MOST_GROWTH * ours.tenth.seconds and "growth" or nil
  return misses
end

-- The row's cells, whether it keeps its targets, and its ratio as a share of the target.
local function cells_of(row, ours, theirs)
  local fastest, smallest, times = math.huge, math.huge, {}
  for i, result in ipairs(theirs) do
    times[i] = ("%s: %s"):format(result.name, duration(result))
    fastest, smallest = math.min(fastest, result.seconds), math.min(smallest, result.peak or math.huge)
  end
  local ratio, memory = theirs[1] and fastest / ours.seconds, ours.peak / smallest
  local misses = misses_of(row, ours, ratio, memory)
  return {
    duration(ours), ours.tenth and duration(ours.tiny) .. "; " .. duration(ours.tenth) or "", table.concat(times, "; "),
    ratio and ("%.3gx"):format(ratio) or "", ratio and ("%.3gx"):format(row.target) or "", units.size(ours.peak),
    memory > 0 and ("%.2f%s"):format(memory, row.memory and (" (%g)"):format(row.memory) or "") or "",
    ours.agreement and ("%.2f%%"):format(math.floor(ours.agreement * 1e4) / 100) or "",
    misses[1] and "MISSED " .. table.concat(misses, ", ") or row.against == "scan" and ratio < row.target
      and ("%.0f floors"):format(1 / ratio) or "ok",
  }, not misses[1], ratio and ratio / row.target or math.huge
end

local function run_row(row, peers, options)
  local rivals = row.against == false and {} or peers[row.against or "perf"]
  local ok, ours, theirs = true, nil, ("name %s as a peer"):format(row.against)
  if rivals[1] or row.against == false then ok, ours, theirs = pcall(contest, row, rivals, options) end
  if ok and ours then return cells_of(row, ours, theirs) end
  local problem = ok and "skipped: " .. theirs or "FAILED: " .. ours
  return { "", "", "", "", "", "", "", "", (problem:gsub("[|\n]+", " "):sub(1, 300)) }, ok, ok and math.huge or 0
end

local function worst_first(a, b)
  if a.kept ~= b.kept then return b.kept end
  if a.standing ~= b.standing then return a.standing < b.standing end
  return a.line < b.line
end

local options, words = require("xperf.command.options").parse(COMMAND, { ... })
if options.help then
  return io.write((require("xperf.command.help").text("", COMMAND):gsub("xperf  ", "tests/bench/run ")))
end
local rows = chosen_rows(options)
if options.list then
  for _, row in ipairs(rows) do print(row.name) end
  return
end

inputs.prepare(options)
local peers, missed, results = peers_of(words), 0, {}
for i, row in ipairs(rows) do
  local cells, kept, standing = run_row(row, peers, options)
  results[i] = { line = ("| %s | %s |"):format(row.name, table.concat(cells, " | ")), kept = kept, standing = standing }
  io.stderr:write(results[i].line, "\n")
  missed = missed + (kept and 0 or 1)
end
table.sort(results, worst_first)
print("| Row | xperf | Tiny; tenth | Peers | Ratio | Target | Memory | Of the peer's (target) | Agreement | Result |")
print("|---|--:|--:|---|--:|--:|--:|--:|--:|---|")
for _, result in ipairs(results) do print(result.line) end
if missed > 0 then
  io.stderr:write(("%d of %d rows failed or missed a target\n"):format(missed, #rows))
  os.exit(1)
end
