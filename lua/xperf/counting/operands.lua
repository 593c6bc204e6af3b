---The values that formulas read in a scope: events as the merge policy combines them, inputs and constants.
local merge = require("xperf.counting.merge")

---@class xperf.ScopeOperands: xperf.Operands
---@field round xperf.Round
---@field scope integer
---@field use xperf.MetricUse The one being evaluated.
---@field inputs? xperf.InputSums
---@field package row_of table<xperf.CountedEvent, xperf.MergedRow>
---@field package constants table<string, number>
---@field package parts table<xperf.Operand, xperf.MergedRow[]>
local Operands = {}
Operands.__index = Operands

local operands = {}

---@param row_of table<xperf.CountedEvent, xperf.MergedRow>
---@param constants table<string, number>
---@return xperf.ScopeOperands # The caller sets `round`, `scope`, `use` and `inputs`.
function operands.new(row_of, constants)
  return setmetatable({ row_of = row_of, constants = constants, parts = {} }, Operands)
end

---An operand's counters as the policy groups them, less those of other events that share their rows.
---@package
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
      voters = voters + 1
    end
  end
  for _, pmu in ipairs(pmus) do
    if votes[pmu] ~= voters then return {} end
  end
  return pmus
end

---A metric of one type of core takes the part of a clock that was spent on that type.
---@package
---@param clock_enabled number
---@return number
function Operands:share_of_time(clock_enabled)
  local value, enabled = self.round:count(self.scope, self.use.core_event)
  return value and math.min(enabled / clock_enabled, 1) or 1
end

---@param wanted xperf.MetricEvent
---@return number? value
---@return string? reason
function Operands:event(wanted)
  local use = self.use
  local operand = use.binding.operands[wanted]
  local lone = not operand[2] and operand[1]
  if lone and not (lone.failure or lone.withheld or lone.dropped) then
    local value, enabled, running = self.round:count(self.scope, lone)
    if running > 0 then return use.core_event and lone.clock and value * self:share_of_time(enabled) or value end
  end
  return self:sum_of_parts(wanted, operand)
end

---@package
---@param wanted xperf.MetricEvent
---@param operand xperf.Operand
---@return number? value
---@return string? reason
function Operands:sum_of_parts(wanted, operand)
  local parts, total = self:parts_of(operand), nil
  local only_pmu = split_by_pmu(parts) and not wanted.core and self.use.pmu
  for _, part in ipairs(parts) do
    local first, value, absence = part.members[1], nil, nil
    -- A clock counts both modes whatever it is asked for, so it is of use to a formula that names no mode for it.
    local takes_whole_clock = first.clock and not wanted.event:find("[:/]%a*[ukh]%a*$")
    if first.withheld and not takes_whole_clock then return nil, ("%s: %s"):format(part.name, first.withheld) end
    if not only_pmu or first.pmu == only_pmu then value, absence = merge.read(part, self.round, self.scope) end
    local counted_elsewhere = absence == merge.NOTHING_RAN_THERE and parts[2] and not only_pmu
    if absence and not counted_elsewhere then
      return nil, ("%s was %s: %s"):format(part.name, absence.status, absence.reason)
    end
    total = value and (total or 0) + value or total
  end
  if total then return total end
  if operand[1] and operand[1].tool then return nil, ("%s: %s"):format(operand[1].name, merge.WHOLE_RUN_ONLY.reason) end
  return nil, operand.problem or parts[1].name .. " is not counted in this scope"
end

---@param input xperf.Input
---@return number? value
---@return string? reason
function Operands:input(input)
  return self.inputs:value(input, self.use.binding.cgroup, self.round.scopes[self.scope])
end

---@param name string
---@return number? value
---@return string? reason
function Operands:constant(name)
  local round = self.round
  if merge.TOOLS[name] then
    local time = (round.kind.name == "global" or not merge.is_undivided(name)) and round[merge.TOOLS[name]]
    if time then return time / 1e9 end
    return nil, ("%s: %s"):format(name, merge.WHOLE_RUN_ONLY.reason)
  end
  local value = self.constants[name]
  if name == "scope_packages" then value = round.kind.of_cpus and 1 or self.constants.num_packages end
  if name == "scope_cpus" then
    for _, event in ipairs(round.events) do
      local cpus = select(4, round:count(self.scope, event))
      if cpus > (value or 0) then value = cpus end
    end
  end
  return value, not value and name .. " is not known here" or nil
end

return operands
