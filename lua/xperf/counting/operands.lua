---The values that formulas read in a scope: events as the merge policy combines them, and constants.
local merge = require("xperf.counting.merge")

---@class xperf.ScopeOperands: xperf.Operands
---@field scope xperf.Scope
---@field round xperf.Round
---@field use xperf.MetricUse The one being evaluated.
---@field package row_of table<xperf.CountedEvent, xperf.MergedRow>
---@field package constants table<string, number>
---@field package parts table<xperf.Operand, xperf.MergedRow[]>
local Operands = {}
Operands.__index = Operands

local operands = {}

---@param row_of table<xperf.CountedEvent, xperf.MergedRow>
---@param constants table<string, number>
---@return xperf.ScopeOperands # The caller sets `scope`, `round` and `use`.
function operands.new(row_of, constants)
  return setmetatable({ row_of = row_of, constants = constants, parts = {} }, Operands)
end

---An operand's counters as the policy groups them, less those of other events that share their rows.
---@param operand xperf.Operand
---@return xperf.MergedRow[]
function Operands:parts_of(operand)
  if self.parts[operand] then return self.parts[operand] end
  local parts, by_row = {}, {}
  for _, event in ipairs(operand) do
    local row = self.row_of[event]
    if not by_row[row] then
      by_row[row] = { name = event.name, members = {}, policy = row.policy }
      parts[#parts + 1] = by_row[row]
    end
    table.insert(by_row[row].members, event)
  end
  self.parts[operand] = parts
  return parts
end

---@param parts xperf.MergedRow[]
---@return boolean
local function split_by_pmu(parts)
  return parts[2] ~= nil and parts[1].members[1].expanded
end

---The PMUs for which each operand that was left unmerged has a row.
---@param bound xperf.BoundMetric
---@return string[]
function Operands:common_pmus(bound)
  local pmus, votes, voters = {}, {}, 0
  for _, wanted in ipairs(bound.linked.events) do
    local parts = self:parts_of(bound.binding.operands[wanted])
    if split_by_pmu(parts) then
      for _, part in ipairs(parts) do
        local pmu = part.members[1].pmu
        votes[pmu], pmus[#pmus + 1] = (votes[pmu] or 0) + 1, voters == 0 and pmu or nil
      end
    end
    voters = voters + (split_by_pmu(parts) and 1 or 0)
  end
  for _, pmu in ipairs(pmus) do
    if votes[pmu] ~= voters then return {} end
  end
  return pmus
end

---A clock counts both modes whatever it is asked for, so it is of use only to a formula that names no mode for it.
---@param wanted xperf.MetricEvent
---@param event xperf.CountedEvent
---@return boolean
local function takes_whole_clock(wanted, event)
  return event.clock == true and not wanted.event:find("[:/]%a*[ukh]%a*$")
end

---A metric of one type of core takes the part of a clock that was spent on that type.
---@param clock xperf.Sum
---@return number
function Operands:share_of_time(clock)
  local use = self.use
  for _, wanted in ipairs(use.linked.events) do
    local operand = use.binding.operands[wanted]
    for _, event in ipairs(operand) do
      local is_own = event.pmu == use.pmu or not operand[2]
      local sum = is_own and (event.core_types or event.hybrid) and self.scope.sums[event.index]
      if sum then return math.min(sum.enabled / clock.enabled, 1) end
    end
  end
  return 1
end

---@param wanted xperf.MetricEvent
---@return number? value
---@return string? reason
function Operands:event(wanted)
  local operand, scope = self.use.binding.operands[wanted], self.scope
  local lone = not operand[2] and operand[1]
  if operand[1] and operand[1].dropped then
    return nil, ("%s was not counted: %s"):format(operand[1].name, merge.DROPPED)
  end
  local sum = lone and not lone.failure and not lone.withheld and scope.sums[lone.index]
  if sum and sum.running > 0 then return lone.clock and sum.value * self:share_of_time(sum) or sum.value end
  local parts, total = self:parts_of(operand), nil
  local only = split_by_pmu(parts) and not wanted.core and self.use.pmu
  for _, part in ipairs(parts) do
    local first = part.members[1]
    local reading = (not only or first.pmu == only) and merge.read(part, scope, self.round)
    if first.withheld and not takes_whole_clock(wanted, first) then
      return nil, ("%s: %s"):format(part.name, first.withheld)
    end
    if reading and reading.reason == merge.NOTHING_RAN_THERE and parts[2] and not only then reading = nil end
    if reading and not reading.value then
      return nil, ("%s was %s: %s"):format(part.name, reading.status, reading.reason)
    end
    total = reading and (total or 0) + reading.value or total
  end
  if total then return total end
  if lone and lone.tool then return nil, ("%s: %s"):format(lone.name, merge.WHOLE_RUN_ONLY) end
  return nil, operand.problem or parts[1].name .. " is not counted in this scope"
end

---@param name string
---@return number? value
---@return string? reason
function Operands:constant(name)
  local scope, round = self.scope, self.round
  if name == "duration_time" then return round.duration / 1e9 end
  if merge.TOOLS[name] then
    local reading = merge.read_tool(name, scope, round) or { reason = merge.WHOLE_RUN_ONLY }
    return reading.value and reading.value / 1e9, reading.reason and ("%s: %s"):format(name, reading.reason)
  end
  local value = self.constants[name]
  if name == "scope_packages" then
    value = scope.key.label and scope.key.label ~= "total" and 1 or self.constants.num_packages
  end
  if name == "scope_cpus" then
    for _, sum in pairs(scope.sums) do
      value = sum.cpus > (value or 0) and sum.cpus or value
    end
  end
  return value, not value and name .. " is not known here" or nil
end

return operands
