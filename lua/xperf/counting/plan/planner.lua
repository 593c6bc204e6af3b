---Gives metrics their counters, sharing those that are already there.
local open = require("xperf.event.open")

local planner = {}

---@param event xperf.CountedEvent
---@return boolean
local function competes(event)
  return open.may_wait(event) and not event.sampled
end

---Equal for counters that count or sample the same thing, however they were spelt.
---@param event xperf.CountedEvent
---@return string
function planner.identity(event)
  local parts, sampled = {}, event.sampled or {}
  for name, value in pairs(event.attr) do parts[#parts + 1] = name .. "=" .. tostring(value) end
  table.sort(parts)
  return ("%s %s %s %s %s %s %s %s %s %s"):format(event.pmu, event.tool, event.probe and event.probe.text,
    event.filter, event.cgroup, event.settings.cpu, event.scale, sampled.field, sampled.period,
      table.concat(parts, " "))
end

local identities = setmetatable({}, { __mode = "k" })

---@param event xperf.CountedEvent Not yet opened.
---@return string
local function identity(event)
  if not identities[event] then
    identities[event] = planner.identity(event) .. (event.sampled and " " .. event.sampled.stat or "")
  end
  return identities[event]
end

---@class xperf.Planner
---@field events xperf.CountedEvent[]
---@field grouping boolean
---@field parse fun(text: string, cgroup: string?): xperf.CountedEvent[]
---@field parsed table<string, xperf.CountedEvent[]|string> By text and cgroup; a string says why there are none.
---@field same table<string, xperf.CountedEvent[]> The plan's events, by identity.
local Planner = {}
Planner.__index = Planner

---@param parse fun(text: string, cgroup: string?): xperf.CountedEvent[]
---@param grouping boolean Whether each metric's events are to be scheduled together.
---@return xperf.Planner
function planner.new(parse, grouping)
  return setmetatable({ events = {}, parse = parse, grouping = grouping, same = {}, parsed = {} }, Planner)
end

---@param event xperf.CountedEvent
---@return xperf.CountedEvent
function Planner:add(event)
  local key = identity(event)
  self.events[#self.events + 1], event.index = event, #self.events + 1
  self.same[key] = self.same[key] or {}
  table.insert(self.same[key], event)
  return event
end

---Fresh counters for a metric's event.
---@param wanted xperf.MetricEvent
---@param cgroup? string
---@return xperf.Operand
function Planner:candidates(wanted, cgroup)
  if wanted.event == "*" then return { problem = "it is shown only beside a plain list of events" } end
  local key = wanted.event .. " " .. (cgroup or "")
  local events = self.parsed[key] or select(2, pcall(self.parse, wanted.event, cgroup))
  if type(events) ~= "table" or not events[1].group then self.parsed[key] = events end
  if type(events) ~= "table" then return { problem = tostring(events) } end
  if self.parsed[key] then events = require("xperf.event").again(events) end
  if wanted.core then events = require("xperf.metric.core_types").own(events, wanted) end
  if wanted.field then
    for _, event in ipairs(events) do
      event.sampled = { field = wanted.field, stat = wanted.stat, period = wanted.period }
      event.name = ("%s(%s.%s)"):format(wanted.stat, event.name, wanted.field)
      event.qualified = ("%s(%s.%s)"):format(wanted.stat, event.qualified, wanted.field)
      event.scale, event.unit = 1, ""
      if event.clock then event.withheld = nil end -- its samples do keep to their mode
    end
  end
  return events
end

---The members of a group that already counts all of these together.
---@param wanted xperf.CountedEvent[]
---@return table<string, xperf.CountedEvent>? by_identity
function Planner:group_holding(wanted)
  local keys, rarest = {}, nil
  for i, event in ipairs(wanted) do
    keys[i] = identity(event)
    local same = self.same[keys[i]] or {}
    rarest = (not rarest or #same < #rarest) and same or rarest
  end
  for _, candidate in ipairs(rarest) do
    local held, complete = {}, true
    for _, member in ipairs(candidate.group and candidate.group.members or { candidate }) do
      held[identity(member)] = member
    end
    for _, key in ipairs(keys) do complete = complete and held[key] ~= nil end
    if complete then return held end
  end
end

---Counters that have to be measured together: those of a group that has them all, else a new group.
---@param wanted xperf.CountedEvent[] Of one PMU.
---@return table<string, xperf.CountedEvent> by_identity
function Planner:together(wanted)
  if wanted[1].core then require("xperf.event.scheduling").lead(wanted, self.parse) end
  local held = self:group_holding(wanted)
  if held then return held end
  local group = { members = {}, weak = true }
  held = {}
  for _, event in ipairs(wanted) do
    if not held[identity(event)] then
      held[identity(event)], group.members[#group.members + 1] = self:add(event), event
      event.group, event.leader = wanted[2] and group, wanted[2] and group.members[1]
    end
  end
  return held
end

---Opens one group for all the events that `slots` has to lead, which the metrics then find in place.
---@param metrics xperf.LinkedMetric[]
---@param cgroup? string
function Planner:add_slots_groups(metrics, cgroup)
  if not require("xperf.event.pmu").cores()[1] then return end
  local sets, seen, slots_group = {}, {}, require("xperf.event.scheduling").slots_group
  for _, linked in ipairs(metrics) do
    for _, wanted in ipairs(linked.events) do
      for _, event in ipairs(seen[wanted.event .. (wanted.core or "")] and {} or self:candidates(wanted, cgroup)) do
        local key = slots_group(event)
        if key and not seen[key] then seen[key], sets[#sets + 1] = #sets + 1, {} end
        if key then table.insert(sets[seen[key]], event) end
      end
      seen[wanted.event .. (wanted.core or "")] = true
    end
  end
  for _, set in ipairs(sets) do self:together(set) end
end

---A metric's events are scheduled together if they have the same key.
---@param event xperf.CountedEvent
---@param grouping boolean
---@return any
local function group_key(event, grouping)
  local slots_group = event.core and require("xperf.event.scheduling").slots_group(event)
  if slots_group then return slots_group end
  return grouping and competes(event) and event.pmu or event
end

---@param linked xperf.LinkedMetric
---@param shared xperf.Binding For the operands that need no group, in one cgroup.
---@return xperf.Binding
function Planner:bind(linked, shared)
  local operands, sets, set_of, grouped = {}, {}, {}, false
  for _, wanted in ipairs(linked.events) do
    operands[wanted] = shared.operands[wanted] or self:candidates(wanted, shared.cgroup)
    if not shared.operands[wanted] then
      for _, event in ipairs(operands[wanted]) do
        local key = group_key(event, self.grouping and not linked.metric.ungrouped)
        if not set_of[key] then set_of[key], sets[#sets + 1] = #sets + 1, {} end
        table.insert(sets[set_of[key]], event)
        set_of[event] = set_of[key]
      end
    end
  end
  for i, set in ipairs(sets) do sets[i] = self:together(set) end
  for wanted, operand in pairs(operands) do
    local free = true
    if not shared.operands[wanted] then
      for i, event in ipairs(operand) do
        operand[i], free = sets[set_of[event]][identity(event)], free and not competes(event)
      end
    end
    shared.operands[wanted], grouped = free and operand or nil, grouped or not free
  end
  return grouped and { operands = operands, cgroup = shared.cgroup } or shared
end

return planner
