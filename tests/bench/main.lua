-- Checks and times each chosen row, and prints a Markdown table, the worst row first.
-- Fails if a row misses its target.
local contest = require("bench.contest")
local inputs = require("bench.inputs")
local page = require("bench.page")
local results = require("bench.results")
local support = require("support")
local system = require("xperf.core.system")

local COMMAND = {
  about = "Time xperf against the system's perf and each PEER: another perf, or samply",
  usage = { "[OPTIONS] [PEER...]" },
  options = {
    { name = "only", value = "GLOB,...", list = true, about = "The rows or sections to run" },
    { name = "skip", value = "GLOB,...", list = true, about = "The rows or sections to leave out" },
    { name = "list", about = "Name the rows, each after its section, and stop" },
    { name = "inputs", about = "Make the rows' inputs, and stop" },
    { name = "markdown", value = "WHAT", choices = { "rows", "page", "readme" },
      about = "Run nothing, and print the latest results: as a run does, as the manual's page, or for the README" },
    { name = "size", value = "SHARE", type = "number", default = 1, about = "Scale the workloads' lengths" },
    { name = "runs", value = "N", type = "count", default = 3, about = "The fewest timed runs of a command" },
    { name = "slow", value = "SECONDS", type = "number", default = 1,
      about = "Time a peer only once if it takes longer than this, or a quarter of it outside the headline rows; "
        .. "xperf, if it takes twice this" },
    { name = "folder", value = "FOLDER", default = support.root .. "/build/bench",
      about = "Keep inputs and results here" },
    { name = "seconds", value = "N", type = "count", default = 60, about = "The time that one run may take" },
    { name = "memory", value = "SIZE", type = "size", default = 2 ^ 33, about = "The memory that one run may take" },
  },
}

local function matches(globs, row)
  for _, glob in ipairs(globs or {}) do
    if glob == row.section.name or system.glob_matches(glob, row.name) then return true end
  end
end

local function chosen_rows(options)
  local rows = {}
  for _, row in ipairs(require("bench.rows")) do
    if matches(options.only or { "*" }, row) and not matches(options.skip, row) then rows[#rows + 1] = row end
  end
  return rows[1] and rows or error("no row matches; --list names them", 0)
end

-- By a row's `against`.
local function peers_of(words)
  local peers = { [false] = {}, perf = {}, samply = {}, xperf = { { program = support.program, name = "xperf" } } }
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

local function tools_of(row)
  local tools = {}
  for name, command in pairs(row.tools) do tools[#tools + 1] = { name = name, command = command } end
  return tools
end

local function run_row(row, rivals, options)
  rivals = row.tools and tools_of(row) or rivals
  local started, ok, result = system.now(), true, { skipped = ("name %s as a peer"):format(row.against) }
  if rivals[1] or not row.against then ok, result = pcall(contest.run, row, rivals, options) end
  result = ok and result or { failed = tostring(result) }
  result.took = (system.now() - started) / 1e9
  results.keep(row, result)
  return results.judged(row, result)
end

local function run_all(rows, peers, options)
  local list, missed = {}, 0
  for i, row in ipairs(rows) do
    list[i] = run_row(row, peers[row.against], options)
    io.stderr:write(page.line(list[i]))
    missed = missed + (list[i].misses[1] and 1 or 0)
  end
  io.write(page.rows(list))
  if missed == 0 then return end
  io.stderr:write(("%d of %d rows failed or missed a target\n"):format(missed, #rows))
  os.exit(1)
end

local options, words = require("xperf.command.options").parse(COMMAND, { ... })
if options.help then
  return io.write((require("xperf.command.help").text("", COMMAND):gsub("xperf  ", "tests/bench/run ")))
end
local rows = chosen_rows(options)
if options.list then
  for _, row in ipairs(rows) do print(row.section.name, row.name) end
  return
end

inputs.prepare(options)
if options.markdown then return io.write(page[options.markdown](results.kept(rows), options.size)) end
local peers = peers_of(words)
if not options.inputs then return run_all(rows, peers, options) end
for _, row in ipairs(rows) do contest.prepare(row, peers[row.against] or {}) end
