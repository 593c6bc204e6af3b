---Where a report's samples fell: by function, and within one by offset. Of a function that is not asked for, nothing
---is made.
local code = require("xperf.core.code")
local grouping = require("xperf.report.grouping")
local hist = require("xperf.core.hist")
local names = require("xperf.report.names")
local numbering = require("xperf.report.numbering")
local sheet = require("xperf.table.sheet")

local costs = {}

local SYMBOL = require("xperf.report.builtin_keys").sym

---@class xperf.Cost
---@field samples number
---@field period number

---The samples of one event in one function.
---@class xperf.FunctionCost: xperf.Cost
---@field session xperf.Session
---@field id integer Of its symbol there.
---@field label string As `report` has it.
---@field dso xperf.Dso
---@field tally xperf.Tally
---@field at table<integer, xperf.Cost> By offset.

---One recording's raw rows.
---@class xperf.CostPart
---@field session xperf.Session
---@field raw xperf.Cells
---@field column integer The key that holds their locations.
---@field tally any For each, the index of its tally.
---@field kept any For each, 0 if it is filtered out.
---@field earlier any For each, the one before it in the same function and event, plus one.

---@class xperf.Costs
---@field tallies xperf.Tally[] What shares are of.
---@field package numbering xperf.Numbering
---@field package parts xperf.CostPart[]
local Costs = {}
Costs.__index = Costs

---@param report xperf.Report
---@param section? xperf.Section One that counts locations; the first by default.
---@param conditions? xperf.Condition[] Beyond the section's. They do not change what shares are of.
---@return xperf.Costs
function costs.new(report, section, conditions)
  local profile = report.profile
  section = section or report.sections[1]
  profile:settle()
  local numbered, parts = numbering.new(profile), {}
  local whole = grouping.new(numbered, section, { keys = {}, relative = report.options.percentage == "relative" })
  for i, grouped in ipairs(whole.parts) do
    local raw, kept = grouped.raw, grouped.cell
    for _, condition in ipairs(conditions or {}) do
      kept = numbered:of_rows(grouped.part, section.plan, condition.key, condition.accepts, kept)
    end
    parts[i] = {
      session = grouped.part.session, raw = raw, column = profile:columns(section.plan, SYMBOL)[1],
      tally = grouped.tally, kept = kept, earlier = hist.numbers(raw:count()),
    }
  end
  return setmetatable({ tallies = whole.tallies, numbering = numbered, parts = parts }, Costs)
end

---@param cost xperf.FunctionCost
---@return number percent Of its event.
function costs.share(cost)
  return cost.tally.period > 0 and 100 * cost.period / cost.tally.period or 0
end

---@return boolean # Even in unnamed code.
function Costs:any_sample()
  for _, tally in ipairs(self.tallies) do
    if tally.groups[1] then return true end
  end
  return false
end

---@param part xperf.CostPart
---@param name? string Only those that may be meant by it.
---@return xperf.Sheet # The `id`, `event`, `period` and `last` raw row, plus one, of each named function.
local function functions_in(part, name)
  local session, raw, column, kept, earlier = part.session, part.raw, part.column, part.kept, part.earlier
  local ids, events, periods, lasts, count, found = {}, {}, {}, {}, 0, hist.new(2)
  for row = 0, raw:count() - 1 do
    local location = raw:key(row, column)
    local wanted = kept[row] ~= 0 and (not name or code.may_be_named(session, location, name))
    local id = wanted and session:symbol_id(location)
    if id and session.glance_at(id).known then
      found.keys[0], found.keys[1] = id, part.tally[row]
      local i = found:find() + 1
      if i > count then count, ids[i], events[i], periods[i], lasts[i] = i, id, part.tally[row], 0, 0 end
      periods[i], earlier[row], lasts[i] = periods[i] + raw:number(row, 1), lasts[i], row + 1
    end
  end
  local made = sheet.new(count)
  made.columns = { id = ids, event = events, period = periods, last = lasts }
  return made
end

---@param functions xperf.Sheet In the order of their events.
---@param session xperf.Session
local function add_labels(functions, session)
  local ids, events, labels, first = functions.columns.id, functions.columns.event, functions:blank(), 1
  for last = 1, functions.count do
    if events[last + 1] ~= events[last] then
      local own = {}
      for i = first, last do own[i - first + 1] = session.glance_at(ids[i]).name end
      names.tell_symbols_apart(own, function(position) return session.symbols[ids[first + position - 1]] end)
      labels, first = table.move(own, 1, #own, first, labels), last + 1
    end
  end
  functions:put("label", labels)
end

---A function is named with or without its parameters, as the object has it, or by its label in `report`.
---@param sym xperf.Symbol
---@param name string
---@return boolean
local function is_named(sym, name)
  if sym.name == name or sym.raw_name == name or sym.name:sub(1, #name + 1) == name .. "(" then return true end
  return name:sub(#sym.name + 1):match("^ ?%((.*)%)$") == sym.origin
end

---The first recording's functions that have samples, for each event in turn the hottest first.
---@param name? string Only those of this name.
---@return xperf.Sheet # With an `event`, a `period` and a `label` for each.
function Costs:functions(name)
  local session = self.parts[1].session
  local functions = functions_in(self.parts[1], name):sorted({
    { name = "event" }, { name = "period", descending = true },
    { of = function(row) return session.glance_at(row.id).name end },
    { of = function(row) return names.whereabouts(session.glance_at(row.id)) end },
  })
  add_labels(functions, session)
  return name and functions:filtered(function(row) return is_named(session.symbols[row.id], name) end) or functions
end

---@param cost xperf.FunctionCost
---@param part xperf.CostPart
---@param last integer
local function add_samples(cost, part, last)
  local raw, at = part.raw, cost.at
  while last > 0 do
    local row = last - 1
    local offset = code.offset_in_function(part.session, raw:key(row, part.column))
    local own, samples, period = at[offset] or { samples = 0, period = 0 }, raw:number(row, 0), raw:number(row, 1)
    at[offset], own.samples, own.period = own, own.samples + samples, own.period + period
    cost.samples, cost.period, last = cost.samples + samples, cost.period + period, part.earlier[row]
  end
end

---@param row table One of the latest `functions`.
---@param part? xperf.CostPart
---@return xperf.FunctionCost
function Costs:cost(row, part)
  part = part or self.parts[1]
  local cost = {
    session = part.session, id = row.id, label = row.label, dso = part.session.glance_at(row.id).dso,
    tally = self.tallies[row.event], samples = 0, period = 0, at = {},
  }
  add_samples(cost, part, row.last)
  return cost
end

---@param sym xperf.Symbol
---@return fun(other: xperf.Symbol): boolean # Whether a symbol of any of the recordings is in the same row of a report.
function Costs:matcher(sym)
  return self.numbering:matcher(SYMBOL, sym)
end

---One function's samples in all the recordings, summed over those that have the same code for it.
---@param name string
---@param event integer The index of a tally.
---@param is_it fun(sym: xperf.Symbol): boolean Asked of the functions of that name.
---@return xperf.FunctionCost[] # The hottest first, with no labels.
function Costs:builds(name, event, is_it)
  local builds, by_code = {}, {}
  for _, part in ipairs(self.parts) do
    for _, row in ipairs(functions_in(part, name):list()) do
      local sym = part.session.symbols[row.id]
      if row.event == event and is_it(sym) then
        local build = (sym.dso.build_id or sym.dso.path) .. "\0" .. sym.size
        if by_code[build] then
          add_samples(by_code[build], part, row.last)
        else
          by_code[build] = self:cost(row, part)
          builds[#builds + 1] = by_code[build]
        end
      end
    end
  end
  return require("xperf.table.order").rows(builds, { { name = "period", descending = true } })
end

return costs
