-- Checks and times each chosen row, and prints a Markdown table. Fails if a row misses its target.
local contest = require("bench.contest")
local inputs = require("bench.inputs")
local support = require("support")
local system = require("xperf.core.system")
local units = require("xperf.units")

local COMMAND = {
  about = "Time xperf against the system's perf and each PEER: another perf, or samply",
  usage = { "[OPTIONS] [PEER...]" },
  options = {
    { name = "only", value = "GLOB,...", list = true, about = "The rows to run" },
    { name = "skip", value = "GLOB,...", list = true, about = "The rows to leave out" },
    { name = "list", about = "Name the rows and stop" },
    { name = "size", value = "SHARE", type = "number", default = 1, about = "Scale the workloads' lengths" },
    { name = "runs", value = "N", type = "count", default = 3, about = "The fewest timed runs of a command" },
    { name = "folder", value = "FOLDER", default = support.root .. "/build/bench", about = "Keep recordings here" },
    { name = "seconds", value = "N", type = "count", default = 120, about = "The time that one run may take" },
    { name = "memory", value = "SIZE", type = "size", default = 2 ^ 33, about = "The memory that one run may take" },
  },
}

local function matches(globs, name)
  for _, glob in ipairs(globs or {}) do
    if system.glob_matches(glob, name) then return true end
  end
end

local function chosen_rows(options)
  local rows = {}
  for _, row in ipairs(require("bench.rows")) do
    if matches(options.only or { "*" }, row.name) and not matches(options.skip, row.name) then rows[#rows + 1] = row end
  end
  return rows[1] and rows or error("no row matches; --list names them", 0)
end

local function peers_of(words)
  local peers = { perf = {}, samply = {}, xperf = { { program = support.program, name = "xperf" } } }
  for _, word in ipairs({ "perf", unpack(words) }) do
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

-- The row's cells, and whether it keeps its targets.
local function cells_of(row, ours, theirs)
  local fastest, smallest, times = theirs[1], math.huge, {}
  for i, result in ipairs(theirs) do
    times[i] = ("%s: %s"):format(result.name, duration(result))
    if result.seconds < fastest.seconds then fastest = result end
    smallest = math.min(smallest, result.peak or math.huge)
  end
  local ratio, memory = fastest.seconds / ours.seconds, ours.peak / smallest
  local misses = { ratio < row.target and "time" or nil }
  misses[#misses + 1] = row.memory and memory > row.memory and "memory" or nil
  return {
    duration(ours), table.concat(times, "; "), ("%.3gx"):format(ratio), ("%.3gx"):format(row.target),
    units.size(ours.peak), ("%.2f%s"):format(memory, row.memory and (" (%g)"):format(row.memory) or ""),
    ("%.2f%%"):format(math.floor(ours.agreement * 1e4) / 100),
    misses[1] and "MISSED " .. table.concat(misses, ", ") or "ok",
  }, not misses[1]
end

local function run_row(row, peers, options)
  local rivals = peers[row.against or "perf"]
  local ok, ours, theirs = true, nil, ("name %s as a peer"):format(row.against)
  if rivals[1] then ok, ours, theirs = pcall(contest, row, rivals, options) end
  if ok and ours then return cells_of(row, ours, theirs) end
  local problem = ok and "skipped: " .. theirs or "FAILED: " .. ours
  return { "", "", "", ("%.3gx"):format(row.target), "", "", "", (problem:gsub("[|\n]+", " "):sub(1, 300)) }, ok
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

local peers, missed = peers_of(words), 0
inputs.prepare(options)
print("| Row | xperf | Peers | Ratio | Target | Peak memory | Of the peer's (target) | Agreement | Result |")
print("|---|--:|---|--:|--:|--:|--:|--:|---|")
for _, row in ipairs(rows) do
  local cells, kept = run_row(row, peers, options)
  print(("| %s | %s |"):format(row.name, table.concat(cells, " | ")))
  io.stdout:flush()
  missed = missed + (kept and 0 or 1)
end
if missed > 0 then
  io.stderr:write(("%d of %d rows failed or missed a target\n"):format(missed, #rows))
  os.exit(1)
end
