---Sums a round's readings of inputs into its scopes.
local input_sums = {}

---@alias xperf.InputSum {value: number, reason: string?}

---@class xperf.InputSums
---@field package round xperf.Round
---@field package notes xperf.Notes
---@field package entries table<string, {by_scope: table<any, xperf.InputSum>, undivided: boolean?, reason: string?}>
local Sums = {}
Sums.__index = Sums

local TOTAL = {}

---@param identity string
---@param cgroup? string
---@return string
local function key_of(identity, cgroup)
  return cgroup and identity .. "\n" .. cgroup or identity
end

---@param by_scope table<any, xperf.InputSum>
---@param scope any
---@param reading xperf.InputReading
local function add(by_scope, scope, reading)
  local sum = by_scope[scope] or { value = 0 }
  by_scope[scope], sum.value, sum.reason = sum, sum.value + (reading.value or 0), sum.reason or reading.reason
end

---@param round xperf.Round
---@param notes xperf.Notes
---@return xperf.InputSums
function input_sums.of(round, notes)
  local entries, kind = {}, round.kind
  local dividing_type = kind.of_cpus and "number" or kind.name == "thread" and "table"
  for _, reading in ipairs(round.inputs or {}) do
    local key = key_of(reading.identity, reading.cgroup)
    local entry = entries[key] or { by_scope = {} }
    entries[key], entry.reason = entry, entry.reason or reading.reason
    if reading.in_total then add(entry.by_scope, TOTAL, reading) end
    if type(reading.where) == dividing_type then
      add(entry.by_scope, kind.of(reading.where), reading)
    elseif dividing_type then
      entry.undivided = true
    end
  end
  return setmetatable({ round = round, notes = notes, entries = entries }, Sums)
end

---@param input xperf.Input
---@param cgroup? string
---@param scope xperf.Scope
---@return number? value
---@return string? reason
function Sums:value(input, cgroup, scope)
  local kind, entry = self.round.kind.name, self.entries[key_of(input.identity, cgroup)]
  local sum = entry and entry.by_scope[kind == "global" and TOTAL or scope]
  if sum and not sum.reason then return sum.value / (self.round.runs or 1) end
  local reason
  if not entry then
    reason = ("the input %s was not read in this run"):format(input.name)
  elseif not sum and kind ~= "global" then
    reason = ("the input %s cannot be divided by %s, so only the total has it"):format(input.name, kind)
  else
    local cause = sum and sum.reason or entry.reason or "its task has ended"
    reason = ("no value for the input %s: %s"):format(input.name, cause)
  end
  -- One thread or interval without a value is ordinary, and its row says why.
  local is_overall = kind == "global" and (not self.round.time or entry and entry.by_scope[TOTAL])
  if is_overall then self.notes:add("input", reason, input.identity) end
  if entry and entry.undivided and not sum then self.notes:add("undivided", reason, "undivided") end
  return nil, reason
end

---@param inputs xperf.Input[]
---@param cgroup? string
---@return boolean # Whether one of them is known only for the total.
function Sums:lacks_division(inputs, cgroup)
  for _, input in ipairs(inputs) do
    if (self.entries[key_of(input.identity, cgroup)] or {}).undivided then return true end
  end
  return false
end

return input_sums
