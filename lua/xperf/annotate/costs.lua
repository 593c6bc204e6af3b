---Where a query's samples fell: by function, and within one by offset. Of a function that is not asked for, nothing
---is made.
local code = require("xperf.core.code")
local hist = require("xperf.core.hist")
local keys = require("xperf.query.key")
local tables = require("xperf.table")
local types = require("xperf.samples.types")
local vector = require("xperf.core.vector")

local costs = {}

local SYMBOL, FRAME = keys.of_source("sym"), keys.of_source("frame")

---@class xperf.Cost
---@field samples number
---@field period number

---The samples of one event in one function.
---@class xperf.FunctionCost: xperf.Cost
---@field session xperf.Session
---@field sym xperf.Symbol
---@field label string As `report` has it.
---@field event string
---@field event_number integer
---@field order? integer
---@field whole xperf.EventTotal What shares are of.
---@field at table<integer, xperf.Cost> By offset.

---@class xperf.Costs
---@field package parts xperf.Sums[] Of each recording, by function and instruction.
---@field package whole xperf.Sums Of them all, without the further conditions.
---@field package earlier table<xperf.Sums, any> For each cell, the one before it in the same function and event.
local Costs = {}
Costs.__index = Costs

---@param query xperf.Query
---@param section? xperf.Section One that counts locations; the first by default.
---@param conditions? xperf.Condition[] Beyond the section's. They do not change what shares are of.
---@return xperf.Costs
function costs.new(query, section, conditions)
  section = section or query.sections[1]
  local parts = {}
  for i, recording in ipairs(section.sides[1]) do
    local own = section:regrouped({ SYMBOL, FRAME }, conditions)
    own.sides = { { recording, name = recording.name } }
    parts[i] = query:sum(own)[1]
  end
  local whole = (parts[2] or conditions) and query:sum(section:regrouped({}))[1] or parts[1]
  return setmetatable({ parts = parts, whole = whole, earlier = {} }, Costs)
end

---@param cost xperf.FunctionCost
---@return number percent Of its event.
function costs.share(cost)
  return cost.whole.period > 0 and 100 * cost.period / cost.whole.period or 0
end

---@return boolean # Even in unnamed code.
function Costs:any_sample()
  return self.whole.cells:count() > 0
end

---A function is named with or without its parameters, as the object has it, or by its label in `report`.
---@param sym xperf.Symbol
---@param name string
---@return boolean
local function is_named(sym, name)
  if sym.name == name or sym.raw_name == name or sym.name:sub(1, #name + 1) == name .. "(" then return true end
  return name:sub(#sym.name + 1):match("^ ?%((.*)%)$") == sym.origin
end

---The leaves that a recording of waits makes up have no code.
---@param sums xperf.Sums
---@param cell integer
---@return boolean
local function is_wait(sums, cell)
  if not sums.numbering.events[sums:key_number(cell, 0)].first.has_states then return false end
  local name = sums.numbering.values[SYMBOL]:copy(sums:key_number(cell, 1)).name
  return name:find("^%[wait:") ~= nil or name == "[unsampled]"
end

---@param self xperf.Costs
---@param sums xperf.Sums One recording's.
---@param name? string Only those that may be meant by it.
---@return xperf.Table # The `sym`, `event` number, `period`, `share` and `last` cell of each function with a symbol.
local function functions_in(self, sums, name)
  local symbols, session = sums.numbering.values[SYMBOL], sums.section.sides[1][1].session
  local found, earlier, lasts, periods = hist.new(2), hist.numbers(sums.cells:count() + 1), {}, {}
  for cell = 1, sums.cells:count() do
    local number = sums:key_number(cell, 1)
    local _, id = symbols:origin(number)
    if code.may_be_named(session, id, name) and not is_wait(sums, cell) then
      found.keys[0], found.keys[1] = sums:key_number(cell, 0), number
      local row = found:find() + 1
      earlier[cell], lasts[row], periods[row] = lasts[row] or 0, cell, (periods[row] or 0) + sums:number(cell, 1)
    end
  end
  self.earlier[sums] = earlier

  local count, events, shares = found:count(), {}, {}
  for row = 1, count do
    events[row] = self.whole.numbering.events.numbers[sums.numbering.events[found:key(row - 1, 0)].first]
    local total = self.whole.totals[events[row]].period
    shares[row] = total > 0 and 100 * periods[row] / total or 0
  end
  -- Labels are worked out for a whole dictionary, so a few functions get one of their own.
  local syms = vector.of_hist_key(found, 1, symbols:dictionary())
  if name then syms = syms:map(function(sym) return sym end, types.symbol) end
  local entries = { { { name = "sym" }, syms } }
  for column, values in pairs({ event = events, period = periods, share = shares, last = lasts }) do
    entries[#entries + 1] = { { name = column }, vector.of_values(values, count) }
  end
  return tables.of_vectors(count, entries)
end

---The first recording's functions that have samples, for each event in turn the hottest first.
---@param name? string Only those of this name.
---@return xperf.Table # With a `sym` and its `share` in each row.
function Costs:functions(name)
  local functions = functions_in(self, self.parts[1], name):sort("event", "-period", "sym")
  return name and functions:filter(function(row) return is_named(row.keys.sym, name) end) or functions
end

---@param self xperf.Costs
---@param cost xperf.FunctionCost
---@param sums xperf.Sums
---@param cell integer The last of the function's.
local function add_samples(self, cost, sums, cell)
  local frames, earlier, at = sums.numbering.values[FRAME], self.earlier[sums], cost.at
  while cell > 0 do
    local offset = frames:copy(sums:key_number(cell, 2)).sym_offset
    local own, samples, period = at[offset] or { samples = 0, period = 0 }, sums:number(cell, 0), sums:number(cell, 1)
    at[offset], own.samples, own.period = own, own.samples + samples, own.period + period
    cost.samples, cost.period, cell = cost.samples + samples, cost.period + period, earlier[cell]
  end
end

---@param functions xperf.Table The latest.
---@param position integer
---@param sums? xperf.Sums The part that they are from; by default the first.
---@return xperf.FunctionCost
function Costs:cost(functions, position, sums)
  sums = sums or self.parts[1]
  local event = functions:vector("event"):value(position)
  local cost = {
    session = sums.section.sides[1][1].session, sym = functions:vector("sym"):value(position),
    label = functions:vector("sym"):label(position), event = self.whole.numbering.events[event].name,
    event_number = event, whole = self.whole.totals[event], samples = 0, period = 0, at = {},
  }
  add_samples(self, cost, sums, functions:vector("last"):value(position))
  return cost
end

---@param sym xperf.Symbol
---@return fun(other: xperf.Symbol): boolean # Whether a symbol of any of the recordings is in the same row of a report.
function Costs:matcher(sym)
  return self.whole.numbering.values[SYMBOL]:matcher(sym)
end

---One function's samples in all the recordings, summed over those that have the same code for it.
---@param name string
---@param event integer Its number.
---@param is_it fun(sym: xperf.Symbol): boolean Asked of the functions of that name.
---@return xperf.FunctionCost[] # The hottest first.
function Costs:builds(name, event, is_it)
  local builds, by_code = {}, {}
  for _, sums in ipairs(self.parts) do
    local functions = functions_in(self, sums, name)
    for position, sym in ipairs(functions:values("sym")) do
      local row = functions:row(position) --[[@as table]]
      local build = (sym.dso.build_id or sym.dso.path) .. "\0" .. sym.size
      if row.event == event and is_it(sym) and by_code[build] then
        add_samples(self, by_code[build], sums, row.last)
      elseif row.event == event and is_it(sym) then
        by_code[build] = self:cost(functions, position, sums)
        table.insert(builds, by_code[build])
        by_code[build].order = #builds
      end
    end
  end
  table.sort(builds, function(a, b) return a.period > b.period or a.period == b.period and a.order < b.order end)
  return builds
end

return costs
