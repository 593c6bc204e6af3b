---What `compare` measures in one run of a command, by the names that a budget uses.
local descriptor = require("xperf.core.descriptor")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local measurer = require("xperf.compare.measurer")
local request = require("xperf.counting.request")
local system = require("xperf.core.system")

---@class xperf.Quantity
---@field name string
---@field unit string
---@field format? "duration"|"size"
---@field read? fun(run: xperf.Measurement): number
---@field judged? boolean

---@class xperf.Gauge
---@field quantities xperf.Quantity[] Those that had a value in every run so far.
---@field notes xperf.Notes
---@field package run fun(words: string[], streams: table): xperf.Measurement
---@field package commands table<string, string>
---@field package shell boolean
---@field package prepare? string
---@field package streams table<string, integer>
---@field package asked table<string, string> The budget's events and metrics, by their names in lower case.
---@field package own xperf.Quantity[]
local Gauge = {}
Gauge.__index = Gauge

local quantities = {}

-- These need no perf events, so the default budget works in any container.
local OWN = {
  cpu_time = { "ns", "duration", function(run) return run.outcome.user_ns + run.outcome.system_ns end },
  wall_time = { "ns", "duration", function(run) return run.duration_ns end },
  peak_memory = { "B", "size", function(run) return run.outcome.peak_bytes end },
}

---@param name string
---@return xperf.Quantity?
function quantities.own(name)
  local own = OWN[name:lower():gsub("%-", "_")]
  return own and { name = name, unit = own[1], format = own[2], read = own[3] }
end

---@param line xperf.BudgetLine
---@param catalogue xperf.Catalogue
local function check_event(line, catalogue)
  local ok, problem = pcall(require("xperf.event").parse, line.name)
  if ok then return end
  local known = catalogue:names()
  lists.append(known, maps.sorted_keys(OWN))
  local nearest = require("xperf.suggest").nearest(line.name, known)
  line.place:fail("%s", nearest and ("unknown metric '%s'; did you mean '%s'?"):format(line.name, nearest) or problem)
end

---Sorts the budget's names into the gauge's own quantities, metrics and events.
---@param lines xperf.BudgetLine[]
---@param options table<string, any>
---@return xperf.PlanRequest
function Gauge:plan(lines, options)
  local events, metrics, catalogue = {}, lists.copy(options.metrics), nil
  local shown = { cpu_time = true, wall_time = true }
  for _, line in ipairs(lines) do
    local own = quantities.own(line.name)
    if own then
      own.judged, self.own[#self.own + 1], shown[line.name:lower():gsub("%-", "_")] = true, own, nil
    else
      catalogue = catalogue or require("xperf.metric.catalogue").select(options.metrics or {})
      local is_metric = catalogue:find(line.name)
      if not is_metric then check_event(line, catalogue) end
      table.insert(is_metric and metrics or events, line.name)
      self.asked[line.name:lower()] = line.name
    end
  end
  for _, name in ipairs(maps.sorted_keys(shown)) do table.insert(self.own, quantities.own(name)) end
  lists.append(events, options.event)
  if options.param and not metrics[1] then fail("--param needs a metric, in the budget or in -M") end
  return { events = events, metrics = metrics[1] and metrics or nil, params = request.params(options) }
end

---@param outcome xperf.Outcome
---@param command string
local function check_outcome(outcome, command)
  if system.interrupted() then fail("interrupted") end
  if outcome.status ~= 0 then
    fail("'%s' %s; --show-output shows what it prints", command, assert(outcome.message):match("^'.*' (.*)"))
  end
end

---@param command string
---@param shell boolean
---@return string[]
local function words_of(command, shell)
  if shell then return { "/bin/sh", "-c", command } end
  return lists.words(command)
end

function Gauge:run_prepare()
  local workload = require("xperf.core.workload").fork(words_of(self.prepare, true), self.streams)
  workload:release()
  while not workload:wait() and not system.interrupted() do end
  check_outcome(workload:finish(), self.prepare)
end

---The rows of counters and metrics, each under the budget's spelling of its name.
---@param run xperf.Measurement
---@return table<string|integer, table>
function Gauge:rows_of(run)
  local rows = {}
  for _, list in ipairs({ run.metrics, run.counters }) do
    for _, row in ipairs(list) do
      local name = row.metric or row.event
      -- Without privileges an event is counted in user space only, and its name says so.
      row.name = self.asked[name:lower()] or self.asked[name:lower():gsub(":?u$", "")] or name
      if not rows[row.name] then rows[#rows + 1], rows[row.name] = row, row end
    end
  end
  return rows
end

---@param rows table[]
---@return xperf.Quantity[] # The judged ones first.
function Gauge:quantities_of(rows)
  local all, judged, others = lists.copy(self.own), {}, {}
  for _, row in ipairs(rows) do
    all[#all + 1] = { name = row.name, unit = row.unit or "", judged = self.asked[row.name:lower()] ~= nil }
  end
  for _, name in pairs(self.asked) do
    if not rows[name] then fail("'%s' is not one number here; name one event or metric in the budget", name) end
  end
  for _, quantity in ipairs(all) do table.insert(quantity.judged and judged or others, quantity) end
  return lists.append(judged, others)
end

---@param side "a"|"b"
---@return table<string, number>
function Gauge:measure(side)
  if self.prepare then self:run_prepare() end
  local command = self.commands[side]
  local run = self.run(words_of(command, self.shell), self.streams)
  check_outcome(run.outcome, command)
  for _, note in ipairs(run.quality) do self.notes:add(note.kind, note.message) end

  local rows, values, kept = self:rows_of(run), {}, {}
  for _, quantity in ipairs(self.quantities or self:quantities_of(rows)) do
    local name = quantity.name
    values[name] = quantity.read and quantity.read(run) or rows[name].value
    if values[name] then
      kept[#kept + 1] = quantity
    else
      local problem = ("%s has no value for '%s': %s"):format(name, command, rows[name].reason)
      if quantity.judged then
        for _, note in ipairs(run.quality) do
          if note.kind == "dropped" then problem = problem .. "; " .. note.message end
        end
        fail("%s", problem)
      end
      if not rows[name].reason:find("^not supported") then self.notes:add("missing", problem) end -- noted already
    end
  end
  self.quantities = kept
  return values
end

---@param command string
---@return boolean
local function needs_shell(command)
  if command:find("[^%w_./,:=+@%%\t %-]") or command:find("^%s*[%w_]+=") then return true end
  local program = command:match("%S+")
  return not program:find("/") and not system.find_program(program)
end

---@param lines xperf.BudgetLine[]
---@param commands string[]
---@param options table<string, any> The command's.
---@return xperf.Gauge
function quantities.gauge(lines, commands, options)
  local null = assert(descriptor.open("/dev/null", true))
  local printed = options.show_output and 2 or null
  local self = setmetatable({
    commands = { a = commands[1], b = commands[2] }, prepare = options.prepare,
    -- A shell's own cost would dilute a change; where one command needs it, both pay it.
    shell = needs_shell(commands[1]) or needs_shell(commands[2]),
    streams = { stdin = null, stdout = printed, stderr = printed }, own = {}, asked = {},
    notes = require("xperf.counting.notes").new(),
  }, Gauge)
  self.run = measurer(self:plan(lines, options))
  return self
end

return quantities
